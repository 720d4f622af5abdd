"""What every format's reader is asked for, and what it gives back."""

import enum
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import NDArray

from edgepack._arguments import choice, flag, instance, integer
from edgepack._errors import InputError

if TYPE_CHECKING:
    from edgepack.io._dialect import Dialect

Column = int | str

_DELIMITER = re.compile(r"""[\t !$&'*,/:;=@^`|~\x01\x1f]|[^\w"\0\r\n\x1e\ud800-\udfff]{2,}""")


class DefaultColumn(int):
    """A default that can be told from the same value given on purpose, which settles a doubt."""


class DefaultDirection(str):
    """A default direction that can be told from the same one given on purpose."""


class Format(enum.StrEnum):
    EDGES = "edges"
    ADJACENCY = "adjacency"
    METIS = "metis"
    DIMACS = "DIMACS"
    MATRIX_MARKET = "Matrix Market"
    PARQUET = "Parquet"
    NPY = "NumPy"
    NPZ = "SciPy"
    FRAME = "a table in memory"


# A caller chooses among these. The others hold an edge a row too, and are known by their first bytes.
FORMAT_CHOICES = [each.value for each in (Format.EDGES, Format.ADJACENCY, Format.METIS)]


class Kind(enum.StrEnum):
    """What the ids are. All but integers go through a dictionary."""

    INTEGERS = "integers"
    LONG_NUMBERS = "long numbers"
    NAMES = "names"


@dataclass(frozen=True)
class Declared:
    """What a file says of its whole graph."""

    nodes: range = range(0)  # These exist, with or without edges.
    symmetric: bool = False
    sides: tuple[range, range] | None = field(default=None, compare=False)  # Of a matrix: its rows, and its columns.


class Frame(NamedTuple):
    """A part that is in memory."""

    name: str
    table: Any


@dataclass
class Request:
    """The caller's options, and what the first parts have settled for those that follow."""

    columns: dict[str, Column]  # The keys are "src" and "dst", then any of "weights", "times" and "relation".
    format: Format | None = None
    header: bool | None = None
    delimiter: str | None = None
    comments: bool | None = None
    time_format: str | None = None
    kind: Kind | None = None
    num_nodes: int | None = None
    chose_direction: bool = True
    # On a typed graph, each end has a kind of its own. This has whether "src" and "dst" are names, or None if unsaid.
    named_ends: dict[str, bool | None] | None = None
    two_sides: bool = False  # The ends are of two node types.
    optional_weights: bool = False  # In text, a row may leave its weight out.
    advice: str = "; if the ids are names, say names=True"

    dialect: "Dialect | None" = None  # The first part that has rows sets this.
    doubt: str | None = None  # That part may call for this warning.
    declared: Declared | None = None
    titles: list[str] = field(default_factory=list)
    shape: tuple[int | None, int | None] | None = None  # Arrays have this shape; None is the number of edges.

    @property
    def chose_ids(self) -> bool:
        return not all(isinstance(self.columns[end], DefaultColumn) for end in ("src", "dst"))

    @property
    def chose_columns(self) -> bool:
        return self.chose_ids or len(self.columns) > 2

    def positions(self, titles: Sequence[str], path: str, width: int | None = None) -> dict[str, int]:
        found: dict[str, int] = {}
        for option, column in self.columns.items():
            if isinstance(column, str):
                if len(matches := matching_titles(titles, column)) != 1:
                    problem = f"has {'several columns' if matches else 'no column'} named {column!r}"
                    known = f"its columns are {repr(list(titles))[1:-1]:.500}" if titles else "give a position, from 0"
                    raise InputError(f"{path} {problem}, for {option}; {known}")
                column = matches[0]
            found[option] = int(column)
        for end in ("src", "dst") if "relation" in found else ():  # The ends are by default the first two others.
            found[end] += isinstance(self.columns[end], DefaultColumn) and found[end] >= found["relation"]
        for option, at in found.items():
            if width is not None and at >= width:
                raise InputError(f"{path} has no column {at}, for {option}; it has {width}, counted from 0")
        for first, second in itertools.combinations([each for each in ("src", "dst", "relation") if each in found], 2):
            if found[first] == found[second]:
                raise InputError(f"{first} and {second} are both column {found[first]} of {path}")
        return found

    def note_titles(self, titles: Sequence[str], columns: dict[str, int], where: str) -> None:
        """Each column that is read must be called what the earlier parts call it."""
        for option, at in columns.items() if self.titles else ():
            given, title = self.columns[option], [*titles[at : at + 1]]
            if not (matching_titles(title, given) if isinstance(given, str) else title == self.titles[at : at + 1]):
                now, before = (repr(", ".join(each)[:80]) for each in (titles, self.titles))
                raise InputError(f"{where}: the header is {now}, but an earlier part's is {before}")
        self.titles = list(titles)

    def declare(self, declared: Declared, path: str) -> None:
        if self.declared not in (None, declared):
            raise InputError(f"{path} does not declare the same size and symmetry as the parts before it")
        self.declared = declared


def matching_titles(titles: Sequence[str], wanted: str) -> list[int]:
    """Finds the columns of that very title, or if there is none, of that title in another case."""
    exact = [at for at, title in enumerate(titles) if title == wanted]
    return exact or [at for at, title in enumerate(titles) if title.casefold() == wanted.casefold()]


def make_request(
    columns: dict[str, object],
    *,
    format: object,
    header: object,
    names: object,
    delimiter: Any,
    comments: object,
    time_format: object,
) -> Request:
    """Checks the arguments that say how to read."""
    chosen = {name: _column(each, name) for name, each in columns.items() if each is not None or name in ("src", "dst")}
    request = Request(chosen, delimiter=delimiter)
    request.format = None if format is None else Format(choice(format, "format", FORMAT_CHOICES))
    request.header = None if header is None else flag(header, "header")
    request.comments = None if comments is None else flag(comments, "comments")
    if names is not None:
        request.kind = Kind.NAMES if flag(names, "names") else Kind.INTEGERS
    if delimiter is not None and not (isinstance(delimiter, str) and _DELIMITER.fullmatch(delimiter)):
        raise InputError(f"delimiter must be a tab, a space, or marks such as ',' or '::', not {delimiter!r}")
    if request.format is Format.ADJACENCY and request.chose_columns:
        raise InputError('with format="adjacency" a line is a node and its neighbours, so there is no column to choose')
    if request.format is Format.METIS and "relation" in chosen:
        raise InputError('with format="metis" an edge has no column that could be its relation')
    if time_format is not None:
        request.time_format = _time_format(instance(time_format, "time_format", str), "times" in chosen)
    return request


def _time_format(text: str, has_times: bool) -> str:
    if not has_times:
        raise InputError("a time_format needs a column of times; say which in times=")
    # Arrow cannot read %f, and would pass over the zone that %Z names.
    codes = set(re.findall("%.", text))
    if not codes or codes & {"%f", "%Z"} or not text.isprintable():
        raise InputError(
            f"time_format must be codes of strptime other than %f and %Z, such as '%d.%m.%Y', not {text!r}"
        )
    return text


def _column(value: object, name: str) -> Column:
    if isinstance(value, str | DefaultColumn):
        return value
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a column's name, or its position from 0, not a {type(value).__name__}")
    return integer(value, name, 0, 2**20)


@dataclass
class Chunk:
    """Rows of one file. Ids are NumPy integers, or Arrow's large strings."""

    where: Callable[[int], str]  # This names a row's file and line.
    src: Any
    dst: Any
    weights: NDArray[Any] | None = None
    times: NDArray[Any] | None = None
    relations: Any = None  # Arrow's large strings.
    nodes_only: bool = False  # These rows are no edges. Each names one node, as both src and dst.

    def __len__(self) -> int:
        return len(self.src)

    def refuse(self, wrong: NDArray[Any], cause: Callable[[int], str]) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(f"{self.where(row)}: {cause(row)}")

    def check_ids(self, first: int, last_src: int, last_dst: int, reason: str) -> None:
        src, dst = self.src, self.dst
        if len(self) and (min(src.min(), dst.min()) < first or src.max() > last_src or dst.max() > last_dst):
            wrong_src = (src < first) | (src > last_src)

            def cause(row: int) -> str:
                key, last = (src[row], last_src) if wrong_src[row] else (dst[row], last_dst)
                return f"the id {key} is out of range; {reason} ids from {first} to {last}"

            self.refuse(wrong_src | (dst < first) | (dst > last_dst), cause)
