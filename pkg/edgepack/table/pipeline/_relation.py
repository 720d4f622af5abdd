"""Takes one relation from its edges to its sections."""

from typing import NamedTuple

import numpy as np

from edgepack.table._edges import Words
from edgepack.table._format import Coding, WeightLayout, relation_sections, weight_values_section
from edgepack.table.pipeline._anchors import find_anchors
from edgepack.table.pipeline._context import BuildContext
from edgepack.table.pipeline._forms import Forms
from edgepack.table.pipeline._input_times import InputTimes, encode_input_times
from edgepack.table.pipeline._keys import KeySet
from edgepack.table.pipeline._layout import Chooser, Layout, row_indices
from edgepack.table.pipeline._queue import ByteQueue
from edgepack.table.pipeline._records import Edges, group_by_row
from edgepack.table.pipeline._runs import RunLoader, SortedRelation
from edgepack.table.pipeline._sections import RowMapWriter, SequenceWriter, StreamWriter, sequence_sections
from edgepack.table.pipeline._sorting import SortedInput
from edgepack.table.pipeline._vectors import Vector, pieces
from edgepack.table.pipeline._weights import weight_table

Writer = StreamWriter | SequenceWriter | RowMapWriter


class EncodedRelation(NamedTuple):
    num_edges: int
    max_degree: int
    layout: Layout
    codings: dict[str, Coding]  # Of the lists and of each column.
    weights: WeightLayout | None
    sections: dict[str, ByteQueue]


def sort_relation(edges: Edges[Vector], keys: KeySet, targets: KeySet, context: BuildContext) -> SortedRelation:
    # These three read the edges in the order of the input, which grouping uses up.
    anchors, weights = find_anchors(edges, targets, context), edges.weights
    input_times = encode_input_times(edges.times, context) if edges.edge_ids and edges.times is not None else None
    table = weight_table(
        () if weights is None else pieces(weights, context.piece_size), len(edges.src), edges.weight_bits, context
    )
    buckets = group_by_row(edges, keys, targets, context)
    return SortedInput(Forms(edges, anchors, table), input_times, buckets, keys.size, context)


def encode_relation(number: int, relation: SortedRelation, targets: int, context: BuildContext) -> EncodedRelation:
    layout = Chooser(relation, targets, context).choose(relation.input_times)
    queues = _encode_rows(relation, layout, context)
    return assemble_relation(
        number, queues, layout, relation.forms, relation.input_times, relation.num_edges, relation.max_degree, context
    )


def assemble_relation(
    number: int,
    queues: dict[str, list[ByteQueue]],
    layout: Layout,
    forms: Forms,
    input_times: InputTimes | None,
    num_edges: int,
    max_degree: int,
    context: BuildContext,
) -> EncodedRelation:
    """Adds what all rows share to the ``queues`` of what is stored by row."""
    anchors, table = forms.anchors, forms.weight_table
    codings = {name: stored.coding for name, stored in layout.stored.items() if stored.coding is not None}
    if input_times is not None and layout.times is not None and layout.times.source == "input":
        queues["input_times"], codings["input_times"] = input_times.writer.finish(), input_times.coding
    if anchors is not None and layout.edge_ids is not None and layout.edge_ids.anchor in ("neighbor", "either"):
        queues["anchors"] = sequence_sections(anchors, False, context.scratch, context.piece_size)
    sections = {
        section: queue
        for name, some in queues.items()
        for section, queue in zip(relation_sections(number, name), some, strict=True)
    }
    if table is not None:
        sections[weight_values_section(number)] = values = ByteQueue(context.scratch)
        values.append(np.concatenate([table.levels, table.values]))
    distinct = 0 if table is None else len(table.values)
    weights = None if forms.edges.weights is None else WeightLayout(True, distinct)
    return EncodedRelation(num_edges, max_degree, layout, codings, weights, sections)


def writers_of(layout: Layout, nodes: int, context: BuildContext) -> dict[str, Writer]:
    """One for each thing that is stored by row."""
    scratch = context.scratch
    writers: dict[str, Writer] = {
        name: SequenceWriter(scratch, ascending=False) if stored.coding is None else StreamWriter(scratch)
        for name, stored in layout.stored.items()
    }
    return writers if layout.sparse is None else writers | {"rows": RowMapWriter(scratch, layout.sparse, nodes)}


def _encode_rows(relation: SortedRelation, layout: Layout, context: BuildContext) -> dict[str, list[ByteQueue]]:
    """The sections of all that is stored by row. It uses up the relation's runs."""
    writers, sparse = writers_of(layout, relation.nodes, context), layout.sparse is not None

    def encode(load: RunLoader) -> tuple[int, list[tuple[Words, ...]]]:
        rows = (run := load()).view(sparse)
        encoded = [stored.encode(relation.forms, run, rows, sparse) for stored in layout.stored.values()]
        return len(run.arrays["pairs"]), encoded + [(row_indices(run, rows),)] * sparse

    with context.progress("encoding", relation.num_edges) as advance:
        for edges, encoded in context.workers.map(encode, relation.runs(sparse=sparse, last=True)):
            for writer, arguments in zip(writers.values(), encoded, strict=True):
                writer.append(*arguments)
            advance(edges)
    return {name: writer.finish() for name, writer in writers.items()}
