"""Reads a table of edges whole, as the changes to a graph are read."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from edgepack._arrow import import_arrow
from edgepack.io._filling import by_relation
from edgepack.io._request import Chunk
from edgepack.io._table import EdgeTable
from edgepack.table._columns import read_times
from edgepack.table._dictionary import as_text, is_text
from edgepack.table._time_types import common_time_type, extremes_of


class Collected(NamedTuple):
    edges: dict[str | None, dict[str, Any]]  # The columns of each relation. Without a column of those, under None.
    nodes: dict[str, list[Any]]  # For "src" and "dst": pieces of the ids that the table lists apart from its edges.
    symmetric: bool  # The table says that each row stands for both directions.


def collect_edges(table: EdgeTable) -> Collected:
    found: defaultdict[str | None, list[Chunk]] = defaultdict(list)
    with table.reading(progress=True) as chunks:
        declared = table.declared_nodes()
        nodes: dict[str, list[Any]] = {end: [np.arange(each.start, each.stop)] for end, each in declared.items()}
        for chunk in chunks:
            if chunk.relations is not None:
                for relation, rows in by_relation(chunk):
                    found[relation].append(rows)
            elif chunk.nodes_only:
                nodes["src"].append(chunk.src)
            else:
                found[None].append(chunk)
    edges = {relation: _joined(some, table) for relation, some in found.items()}
    return Collected(edges, nodes, bool(table.request.declared and table.request.declared.symmetric))


def joined_ids(pieces: list[Any], are_names: bool | None) -> Any:
    if are_names or any(map(is_text, pieces)):
        return import_arrow().concat_arrays([as_text(each) for each in pieces])
    return np.concatenate(pieces, dtype=np.int64, casting="unsafe")


def _joined(chunks: list[Chunk], table: EdgeTable) -> dict[str, Any]:
    ends = table.request.named_ends or {}
    columns = {end: joined_ids([getattr(chunk, end) for chunk in chunks], named) for end, named in ends.items()}
    if weights := [chunk.weights for chunk in chunks if chunk.weights is not None]:
        columns["weights"] = np.concatenate(weights, dtype=np.float64)
    if times := [
        read_times(each.times, "times", len(each), "edges", None) for each in chunks if each.times is not None
    ]:
        dtype = common_time_type([extremes_of(each) for each in times], f"the times of {table.name}")
        columns["times"] = np.concatenate([each.astype(dtype) for each in times])
    return columns
