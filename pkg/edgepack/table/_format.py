"""The descriptions of tables' images. docs/format.md draws the images themselves."""

from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple, Self

from edgepack._forks import cached_property
from edgepack._sizes import round_up

MAX_DEGREE = 2**32 - 1
MAX_INPUT_TIMES = 2**37  # The rows of "input_times" are numbered in 32 bits.
MAX_WEIGHT_VALUES = 256  # In a relation's table of them.
FEWEST_WEIGHT_BITS, USUAL_WEIGHT_BITS = 4, 31
VALUES_ALIGN = 256  # With features aligned so, a row of 128 floats touches four cache lines, not five.

# What footprint() counts, in address order. The first two are the last to spill.
PARTS = ("keys", "row_index", "lists", "weights", "times", "edge_ids")

# What a relation may have beside its lists, and the part that each belongs to. A column has a row index and bits, as
# the lists do. A sequence has a number for each row or node.
COLUMN_PARTS = {
    "weights": "weights",
    "zeros": "weights",
    "weight_codes": "weights",
    "times": "times",
    "input_times": "times",
    "order": "times",
    "edge_ids": "edge_ids",
}
_SEQUENCE_PARTS = {"scales": "weights", "anchors": "edge_ids"}

GROUP = 64  # The numbers in a group of a sequence, and the times in a row of "input_times".
_RANKS_IN_SPAN = 256  # Without hints, only so many ranks are searched for an entry.

EdgeType = tuple[str, str, str]


def key_sections(node_type: int) -> list[str]:
    return [f"keys/{node_type}/{name}" for name in ("groups", "differences")]


def node_time_sections(node_type: int) -> list[str]:
    return [f"times/nodes/{node_type}/{name}" for name in ("groups", "differences")]


def relation_sections(relation: int, name: str) -> list[str]:
    """The groups and differences of a sequence; or of "rows", "lists" or a column, and then its bits."""
    if name in _SEQUENCE_PARTS:
        return [f"{_SEQUENCE_PARTS[name]}/{relation}/{name}/{section}" for section in ("groups", "differences")]
    index_part = COLUMN_PARTS.get(name, "row_index")
    parts = {"groups": index_part, "differences": index_part, "bits": "lists" if name == "lists" else index_part}
    return [f"{part}/{relation}/{name}/{section}" for section, part in parts.items()]


def weight_values_section(relation: int) -> str:
    return f"weights/{relation}/values"


def row_stride(width: int, itemsize: int, storage: str | None) -> int:
    """The stored bytes of a row of features, whose values have ``itemsize`` bytes when they are gathered."""
    return width * itemsize if storage is None else 4 + round_up(width, 4) if storage == "int8" else 2 * width


class Coding(NamedTuple):
    """How the lists or a column are stored. Only the codec, in cuda/table/codecs/, knows what its parameters mean."""

    codec: str
    parameters: dict[str, int]


class NodeTimes(NamedTuple):
    dtype: str
    floor: int
    step: int
    gaps: bool  # Whether some nodes have no time.


@dataclass(frozen=True)
class NodeType:
    name: str
    size: int
    key_dtype: str
    first_key: int
    codec: str  # "consecutive" or "ascending"
    times: NodeTimes | None = None

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        return replace(cls(**plain), times=plain["times"] and NodeTimes(*plain["times"]))


class SparseRows(NamedTuple):
    """Only the rows that have an edge are stored; see cuda/table/row_map.h."""

    filled: int
    low_width: int


class WeightLayout(NamedTuple):
    scaled: bool  # Whether the rows have their scales, without which weights cannot be read back.
    distinct: int  # The size of the table of their values, or 0 if there is none.


class TimeLayout(NamedTuple):
    """See cuda/table/edge_times.h."""

    source: str  # "column", "input" or "neighbor"
    in_order: bool


class IdLayout(NamedTuple):
    """See cuda/table/edge_ids.h."""

    by_rank: bool
    anchor: str | None  # "row", "neighbor" or "either"


@dataclass(frozen=True)
class Relation:
    name: EdgeType
    direction: str
    rows: int  # The number of the node type whose lists these are.
    targets: int  # The number of the neighbours' node type.
    num_edges: int
    num_inputs: int  # Edge ids are below this.
    max_degree: int
    sparse: SparseRows | None
    lists: Coding
    columns: dict[str, Coding]  # It has only the columns that are stored, which depend on the three layouts.
    weights: WeightLayout | None
    times: TimeLayout | None
    edge_ids: IdLayout | None
    time_dtype: str | None  # "int64", "uint64", "float64" or a datetime64.
    reverse: int | None  # The relation that was made from this one by `reverse=`, or the one that this was.
    # These two options of the build apply to edges that are added later. Format version 1 records neither.
    dedupe: bool | None = field(compare=False)
    weight_bits: int | None = field(compare=False)
    loaded: tuple[int, int] | None = None  # The first and the end of the row numbers in memory, if not all are.

    @property
    def attributes(self) -> list[str]:
        """What its edges have, by the names of the arguments that gave it."""
        return [name for name in ("weights", "times", "edge_ids") if getattr(self, name)]

    @property
    def has_own_times(self) -> bool:
        """Whether its edges were given times, and do not just have those of their neighbours."""
        return self.times is not None and self.times.source != "neighbor"

    @property
    def finds_ranks(self) -> bool:
        """Whether an edge's rank follows from its entry; see cuda/table/time_order.h."""
        return not self.times or self.max_degree <= _RANKS_IN_SPAN or bool(self.columns["order"].parameters["hints"])

    def sequence_sizes(self, node_types: tuple[NodeType, ...]) -> dict[str, int]:
        """For each name that has ``relation_sections``: how many numbers its groups hold."""
        nodes = node_types[self.rows].size
        rows = self.sparse.filled if self.sparse else nodes
        sizes = dict.fromkeys(["lists", *self.columns], rows)
        if self.sparse:
            sizes["rows"] = (nodes >> self.sparse.low_width) + 2
        if "input_times" in sizes:
            sizes["input_times"] = -(-self.num_inputs // GROUP)
        if self.weights and self.weights.scaled:
            sizes["scales"] = rows
        if self.edge_ids and self.edge_ids.anchor:
            sizes["anchors"] = rows if self.edge_ids.anchor == "row" else node_types[self.targets].size
        return sizes

    def is_by_row(self, name: str) -> bool:
        """Whether those numbers are one for each stored row. All rows share the others."""
        if name == "anchors":
            return self.edge_ids is not None and self.edge_ids.anchor == "row"
        return name not in ("rows", "input_times")

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        optional = {"sparse": SparseRows, "weights": WeightLayout, "times": TimeLayout, "edge_ids": IdLayout}
        return replace(
            cls(**plain | {name: plain[name] and kind(*plain[name]) for name, kind in optional.items()}),
            name=tuple(plain["name"]),
            lists=Coding(*plain["lists"]),
            columns={name: Coding(*coding) for name, coding in plain["columns"].items()},
            loaded=plain["loaded"] and tuple(plain["loaded"]),
        )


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
    skipped: dict[str, int] = field(default_factory=dict)  # By section: the bytes before those that are in memory.

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        return cls(
            tuple(NodeType.from_json(fields) for fields in plain["node_types"]),
            tuple(Relation.from_json(fields) for fields in plain["relations"]),
            plain["sizes"],
            plain["checksum"],
            plain["skipped"],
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
