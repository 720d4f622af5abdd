"""The dictionary of a graph whose ids are not 64-bit integers."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import tolerates_missing
from edgepack._arrow import import_arrow
from edgepack._errors import InputError, UnknownKeyError, system_errors
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._inputs import host_ids
from edgepack.memory.arrays._lazy import check_host_memory

_FEW = 64  # For this many names or fewer, Arrow is not worth importing.
_SEARCH_COST = 128  # One binary search takes about as long as hashing this many names.
_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class Names:
    """Maps names to keys and back. It lives on the host, and iterates in the order of the keys.

    Key ``i`` is named ``_text[_offsets[i]:_offsets[i + 1]]``, in UTF-8. The names ascend strictly, as bytes.
    """

    _offsets: NDArray[np.int64]
    _text: NDArray[np.uint8]

    @property
    def nbytes(self) -> int:
        """The bytes of host memory that the names take, outside any reservation."""
        return self._offsets.nbytes + self._text.nbytes

    @system_errors("encode the names")
    def encode(self, names: object, *, missing: str = "raise") -> NDArray[np.int64]:
        """The key of each name. An integer stands for its decimal digits.

        An unknown name raises ``UnknownKeyError``, or with ``missing="empty"`` gets -1, which is no node's key.
        """
        tolerant, wanted = tolerates_missing(missing), as_names(names, "names")
        keys = keys_of_text(self, wanted)
        if not tolerant and (keys < 0).any():
            at = int(keys.argmin())
            raise UnknownKeyError(f"names[{at}] is {wanted[at]!r}, which is not a node of the graph", wanted[at])
        return keys

    @system_errors("decode the keys")
    def decode(self, keys: object) -> list[Any]:
        """The name of each key, in a list; or for a matrix, such as ``walks.nodes``, in a list for each row."""
        keys = keys.numpy() if isinstance(keys, Array) else keys
        if isinstance(keys, list | tuple) and keys and isinstance(keys[0], list | tuple):
            return [self.decode(row) for row in keys]
        check_host_memory(keys, "keys")
        given: Any = keys
        shape = tuple(given.shape) if len(getattr(given, "shape", ())) > 1 else (-1,)
        codes = host_ids(given.reshape(-1) if len(shape) > 1 else given, "keys")
        if (unknown := (codes < 0) | (codes >= len(self))).any():
            at = int(unknown.argmax())
            message = f"keys[{at}] is {codes[at]}, but the {len(self)} names have keys from 0"
            raise UnknownKeyError(message, int(codes[at]))
        if len(codes) <= _FEW:
            found = np.array([self._bytes(code).decode() for code in codes.tolist()], object)
        else:
            found = self._in_arrow().take(codes.astype(np.int64)).to_numpy(zero_copy_only=False)
        names: list[Any] = found.reshape(shape).tolist()
        return names

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str | Integral) and self._find(str(name)) >= 0

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _AT_ONCE):
            yield from self.decode(np.arange(start, min(start + _AT_ONCE, len(self))))

    def __repr__(self) -> str:
        return f"Names({len(self)} names)"

    def _bytes(self, key: int) -> bytes:
        return self._text[self._offsets[key] : self._offsets[key + 1]].tobytes()

    def _find(self, name: str) -> int:
        wanted = name.encode(errors="surrogatepass")
        key = bisect.bisect_left(range(len(self)), wanted, key=self._bytes)
        return key if key < len(self) and self._bytes(key) == wanted else -1

    def _in_arrow(self) -> Any:
        pa = import_arrow()
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(self._offsets), pa.py_buffer(self._text))


def as_names(values: Any, label: str) -> list[str]:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise InputError(f"{label} must be a list of names, not {values!r}")
    check_host_memory(values, label)
    names = list(values.to_pylist() if hasattr(values, "to_pylist") else values)
    for at, name in enumerate(names):
        if type(name) is not str:
            if isinstance(name, bool) or not isinstance(name, str | Integral):
                raise InputError(f"{label}[{at}] is {name!r}, which is not a name")
            names[at] = str(name)
    try:
        "".join(names).encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{label} holds {error.object[error.start]!r}, which is not Unicode text") from None
    return names


def keys_of_text(names: Names, wanted: Any) -> NDArray[np.int64]:
    """``wanted`` is a list of strings, or Arrow's large strings. An unknown name gets -1."""
    if len(wanted) <= max(_FEW, len(names) // _SEARCH_COST):
        listed = wanted if isinstance(wanted, list) else wanted.to_pylist()
        return np.array([names._find(name) for name in listed], np.int64)
    pa = import_arrow()
    found = pa.compute.index_in(pa.array(wanted, pa.large_string()), names._in_arrow())
    keys: NDArray[np.int64] = found.fill_null(-1).to_numpy().astype(np.int64)
    return keys


def has_digits_for_a_name(names: Names) -> bool:
    return bool(import_arrow().compute.ascii_is_decimal(names._in_arrow()).true_count)


def names_in_arrow(names: Names) -> Any:
    """Arrow's large strings, over the same bytes."""
    return names._in_arrow()


def name_arrays(names: Names) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """The offsets and the text."""
    return names._offsets, names._text


def name_bytes(names: Names) -> list[NDArray[np.uint8]]:
    """The same two, as they are saved and shared."""
    return [np.ascontiguousarray(array).view(np.uint8) for array in name_arrays(names)]


def names_from_bytes(offsets: NDArray[np.uint8], text: NDArray[np.uint8]) -> Names:
    # In shared memory the offsets may follow a text of any length.
    return Names(np.require(offsets.view(np.int64), requirements="A"), text)
