"""What every format's reader is asked for, and what it gives back."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from numpy.typing import NDArray

from edgepack._arguments import flag, integer
from edgepack._errors import InputError

Column = int | str


class Kind(enum.Enum):
    """What the ids are. All but integers go through a dictionary."""

    INTEGERS = enum.auto()
    LONG_NUMBERS = enum.auto()
    NAMES = enum.auto()


@dataclass(frozen=True)
class Declared:
    """What a file says of its whole graph."""

    last_node: int = 0  # The nodes are 1 to this.
    symmetric: bool = False


@dataclass
class Request:
    """The caller's options, and what the first parts have settled for those that follow."""

    columns: dict[str, Column]  # By keyword: "src" and "dst", then "weights" and "times" if they are wanted.
    header: bool | None = None
    delimiter: str | None = None
    comments: bool | None = None
    kind: Kind | None = None
    num_nodes: int | None = None
    declared: Declared | None = None
    titles: list[str] = field(default_factory=list)  # Of the columns.
    shape: tuple[int | None, int | None] | None = None  # Of the arrays, with None for the number of edges.
    optional_weights: bool = False  # In text, a row may leave its weight out.
    advice: str = "; if the ids are names, say names=True"

    def positions(self, titles: Sequence[str], path: str, width: int | None = None) -> dict[str, int]:
        found: dict[str, int] = {}
        for option, column in self.columns.items():
            if isinstance(column, str):
                if titles.count(column) != 1:
                    problem = f"has {'several columns' if column in titles else 'no column'} named {column!r}"
                    known = f"its columns are {', '.join(map(repr, titles))}" if titles else "give a position, from 0"
                    raise InputError(f"{path} {problem}, for {option}; {known}")
                column = titles.index(column)
            if width is not None and column >= width:
                raise InputError(f"{path} has no column {column}, for {option}; it has {width}, counted from 0")
            found[option] = column
        if found["src"] == found["dst"]:
            raise InputError(f"src and dst are both column {found['src']} of {path}")
        return found

    def note_titles(self, titles: Sequence[str], columns: dict[str, int], where: str) -> None:
        """Each column that is read must be called what the earlier parts call it."""
        for option, at in columns.items() if self.titles else ():
            given = self.columns[option]
            if [*titles[at : at + 1]] != ([given] if isinstance(given, str) else self.titles[at : at + 1]):
                now, before = (repr(", ".join(each)[:80]) for each in (titles, self.titles))
                raise InputError(f"{where}: the header is {now}, but an earlier part's is {before}")
        self.titles = list(titles)

    def declare(self, declared: Declared, path: str) -> None:
        if self.declared not in (None, declared):
            raise InputError(f"{path} does not declare the same size and symmetry as the parts before it")
        self.declared = declared


def make_request(columns: dict[str, Any], header: object, names: object, delimiter: Any, comments: object) -> Request:
    chosen = {name: _column(each, name) for name, each in columns.items() if each is not None or name in ("src", "dst")}
    request = Request(chosen, delimiter=delimiter)
    request.header = None if header is None else flag(header, "header")
    request.comments = None if comments is None else flag(comments, "comments")
    if names is not None:
        request.kind = Kind.NAMES if flag(names, "names") else Kind.INTEGERS
    if delimiter is not None and not (
        isinstance(delimiter, str) and len(delimiter) == 1 and delimiter in "\t !$&'*,/:;=@^`|~\x01\x1f"
    ):
        raise InputError(f"delimiter must be a tab, a space or one mark such as ',', not {delimiter!r}")
    return request


def _column(value: object, name: str) -> Column:
    if isinstance(value, str):
        return value
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a column's name, or its position from 0, not a {type(value).__name__}")
    return integer(value, name, 0, 2**20)


@dataclass
class Chunk:
    """Rows of one file. Ids are NumPy integers, or Arrow's large strings."""

    where: Callable[[int], str]  # A row's file and line.
    src: Any
    dst: Any
    weights: NDArray[Any] | None = None
    times: NDArray[Any] | None = None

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
