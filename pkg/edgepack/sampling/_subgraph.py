"""The subgraph that a set of keys induces: one hop of every edge, less those that leave the set."""

from typing import Any

from numpy.typing import DTypeLike

from edgepack.sampling._batch import Batch, TypedBatch
from edgepack.sampling._options import check_options
from edgepack.sampling._recipe import ALL, NEW_NODES
from edgepack.sampling._sampler import Sampler
from edgepack.sampling._seeds import NodeSeeds
from edgepack.table._stored import StoredGraph, check_graph


def induced_subgraph(
    graph: StoredGraph,
    keys: object,
    *,
    missing: str = "raise",
    index_dtype: DTypeLike = "int64",
    device: str | None = None,
    stream: object = None,
) -> Any:
    """Every stored edge between ``keys``, as a ``Batch`` whose nodes are exactly those keys.

    For a TypedGraph, ``keys`` is a mapping by node type and the result a ``TypedBatch``. A repeated key is treated
    as a repeated seed is. The work, and the workspace, follow the sum of the keys' degrees.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 1, 2, 3], [2, 3, 3, 1])
    >>> ep.induced_subgraph(graph, [3, 1]).edge_index.tolist()
    [[1, 0], [0, 1]]
    """
    options = check_options(check_graph(graph), [ALL], index_dtype=index_dtype)
    sampler = Sampler(graph, options, None, missing, device, f"{graph._storage.owner} subgraph")
    given = sampler._by_type(keys, None)
    filters = tuple((relation, NEW_NODES) for relation in range(len(options.relations)))
    call, view = graph._call(sampler._pool, sampler._workspace_owner, stream)
    with call:
        seeds = NodeSeeds(call, view, options, 0, sampler._strict, given)
        fields = sampler._run(call, view, seeds, tuple(each[0] for each in given), filters, 0)
    return (TypedBatch if graph._typed else Batch)(*fields)
