"""Reads a table of edges whole, as the changes to a graph are read."""

from collections import defaultdict
from typing import Any

import numpy as np

from edgepack._arrow import import_arrow
from edgepack.io._filling import by_relation
from edgepack.io._request import Chunk
from edgepack.io._table import EdgeTable
from edgepack.table._columns import read_times
from edgepack.table._dictionary import as_text, is_text
from edgepack.table._time_types import common_time_type, extremes_of


def collect_edges(table: EdgeTable) -> dict[str | None, dict[str, Any]]:
    """The columns of each relation that has rows. Without a column of relations, they are under None."""
    found: defaultdict[str | None, list[Chunk]] = defaultdict(list)
    with table.reading(progress=True) as chunks:
        for chunk in chunks:
            if chunk.relations is not None:
                for relation, rows in by_relation(chunk):
                    found[relation].append(rows)
            elif not chunk.nodes_only:
                found[None].append(chunk)
    return {relation: _joined(some, table) for relation, some in found.items()}


def _joined(chunks: list[Chunk], table: EdgeTable) -> dict[str, Any]:
    columns = {}
    for end, named in (table.request.named_ends or {}).items():
        ids = [getattr(chunk, end) for chunk in chunks]
        if named or any(map(is_text, ids)):
            columns[end] = import_arrow().concat_arrays([as_text(each) for each in ids])
        else:
            columns[end] = np.concatenate(ids, dtype=np.int64, casting="unsafe")
    if weights := [chunk.weights for chunk in chunks if chunk.weights is not None]:
        columns["weights"] = np.concatenate(weights, dtype=np.float64)
    if times := [
        read_times(each.times, "times", len(each), "edges", None) for each in chunks if each.times is not None
    ]:
        dtype = common_time_type([extremes_of(each) for each in times], f"the times of {table.name}")
        columns["times"] = np.concatenate([each.astype(dtype) for each in times])
    return columns
