"""The subgraph that a set of keys induces."""

from typing import overload

from numpy.typing import DTypeLike

from edgepack.sampling import _induced
from edgepack.sampling._batch import Batch, TypedBatch
from edgepack.sampling._engine import BatchEngine
from edgepack.sampling._fields import BatchFields
from edgepack.sampling._options import check_options, seeds_by_type
from edgepack.sampling._seeds import NodeSeeds
from edgepack.sampling.methods._method import Request
from edgepack.table._graph import GraphTable
from edgepack.table._schema import schema_of
from edgepack.table._stored import check_whole, image_of
from edgepack.table._typed import TypedGraph


@overload
def induced_subgraph(
    graph: GraphTable,
    keys: object,
    *,
    missing: str = "raise",
    index_dtype: DTypeLike = "int64",
    device: str | None = None,
    stream: object = None,
) -> Batch: ...


@overload
def induced_subgraph(
    graph: TypedGraph,
    keys: object,
    *,
    missing: str = "raise",
    index_dtype: DTypeLike = "int64",
    device: str | None = None,
    stream: object = None,
) -> TypedBatch: ...


def induced_subgraph(
    graph: GraphTable | TypedGraph,
    keys: object,
    *,
    missing: str = "raise",
    index_dtype: DTypeLike = "int64",
    device: str | None = None,
    stream: object = None,
) -> Batch | TypedBatch:
    """Every stored edge between ``keys``, as a ``Batch`` whose nodes are exactly those keys.

    For a TypedGraph, ``keys`` is a mapping by node type and the result a ``TypedBatch``. A repeated key is treated
    as a repeated seed is. Memory follows the keys and the result. Each key takes time for its degree or for the number
    of keys, whichever is smaller.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([1, 1, 2, 3], [2, 3, 3, 1])
    >>> ep.induced_subgraph(graph, [3, 1]).edge_index.tolist()
    [[1, 0], [0, 1]]
    """
    # The nodes are those of a batch that samples nothing.
    options = check_options(schema_of(check_whole(graph, "induced_subgraph")), [0], Request(), index_dtype=index_dtype)
    engine = BatchEngine(graph, options, missing, device, f"{image_of(graph).storage.owner} subgraph")
    given = seeds_by_type(engine.schema, options, keys, None)
    call, view = engine.open(stream)
    with call:
        seeds = NodeSeeds(call, view, 0, engine.strict, given)
        nodes = engine.draw(call, view, seeds, tuple(each.node_type for each in given)).nodes
        edges = _induced.edges(call, view, [each.indices for each in nodes], engine.batch_owner)
    return (TypedBatch if engine.schema.typed else Batch)(*engine.batch_arguments(BatchFields(nodes, edges), 0))
