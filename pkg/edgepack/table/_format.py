"""The descriptions of tables' images. docs/format.md draws the images themselves."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple, Self

from edgepack._forks import cached_property
from edgepack._sizes import round_up

MAX_DEGREE = 2**32 - 1
VALUES_ALIGN = 256  # With features aligned so, a row of 128 floats touches four cache lines, not five.

# What footprint() counts, in address order. The first two are the last to spill.
PARTS = ("keys", "row_index", "lists", "weights", "times", "edge_ids")
COLUMN_PARTS = {"weights": "weights", "zeros": "weights", "times": "times", "order": "times", "edge_ids": "edge_ids"}

EdgeType = tuple[str, str, str]


def key_sections(node_type: int) -> list[str]:
    return [f"keys/{node_type}/{name}" for name in ("groups", "differences")]


def stream_sections(relation: int, stream: str) -> list[str]:
    """A stream is "lists" or a column. Its sections are the two of its row index, and then its bits."""
    index_part, part = ("row_index", "lists") if stream == "lists" else (COLUMN_PARTS[stream],) * 2
    parts = {"groups": index_part, "differences": index_part, "bits": part}
    return [f"{part}/{relation}/{stream}/{name}" for name, part in parts.items()]


def row_stride(width: int, itemsize: int, storage: str | None) -> int:
    """The stored bytes of a row of features, whose values have ``itemsize`` bytes when they are gathered."""
    return width * itemsize if storage is None else 4 + round_up(width, 4) if storage == "int8" else 2 * width


class Coding(NamedTuple):
    """How the lists or a column are stored. Only the codec, in cuda/table/codecs/, knows what its parameters mean."""

    codec: str
    parameters: dict[str, int]


@dataclass(frozen=True)
class NodeType:
    name: str
    size: int
    key_dtype: str
    first_key: int
    codec: str  # "consecutive" or "ascending"


@dataclass(frozen=True)
class Relation:
    name: EdgeType
    direction: str
    rows: int  # The number of the node type whose lists these are.
    targets: int  # The number of the neighbours' node type.
    num_edges: int
    num_inputs: int  # Edge ids are below this.
    max_degree: int
    lists: Coding
    columns: dict[str, Coding]  # It has only the columns that are present.
    time_dtype: str | None  # "int64", "uint64", "float64" or a datetime64.
    reverse: int | None  # The relation that was made from this one by `reverse=`, or the one that this was.

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        columns = {name: Coding(*coding) for name, coding in plain["columns"].items()}
        return replace(cls(**plain), name=tuple(plain["name"]), lists=Coding(*plain["lists"]), columns=columns)


class Sections:
    """What follows from the sizes of any image's sections."""

    sizes: dict[str, int]  # In bytes, by section, in address order. A name starts with its part.

    @cached_property
    def offsets(self) -> dict[str, int]:
        return dict(zip(self.sizes, accumulate(self.sizes.values(), initial=0), strict=False))

    @property
    def parts(self) -> dict[str, int]:
        parts: dict[str, int] = {}
        for section, size in self.sizes.items():
            part = section.partition("/")[0]
            parts[part] = parts.get(part, 0) + size
        return parts


@dataclass(frozen=True)
class Header(Sections):
    """All that is needed to read an image. Plain values only, so that it can travel as JSON."""

    node_types: tuple[NodeType, ...]
    relations: tuple[Relation, ...]
    sizes: dict[str, int]
    checksum: int = 0  # A hash of the image, which tells apart two graphs of one shape.

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        return cls(
            tuple(NodeType(**fields) for fields in plain["node_types"]),
            tuple(Relation.from_json(fields) for fields in plain["relations"]),
            plain["sizes"],
            plain["checksum"],
        )

    @property
    def parts(self) -> dict[str, int]:
        return dict.fromkeys(PARTS[:3], 0) | super().parts


@dataclass(frozen=True)
class RowsHeader(Sections):
    """All that is needed to read the image. Plain values only, so that it can travel as JSON."""

    edges: bool
    number: int  # The number of the node type, or with `edges` that of the relation.
    rows: int
    first_key: int | None  # None unless the table holds its own copy of the keys.
    sizes: dict[str, int]
    dtype: str  # The type that is gathered.
    storage: str | None  # The type that is stored, or None for features that are kept as they were given.
    shape: tuple[int, ...] = ()  # The shape of a row of features.
    stride: int = 0  # The stored bytes of such a row.
    slots: tuple[str, ...] | None = None

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        header = cls(**plain)
        return replace(header, shape=tuple(header.shape), slots=header.slots and tuple(header.slots))
