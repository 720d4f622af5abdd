"""``graph.propagate`` for PyTorch: with a gradient, and layer by layer over a whole graph."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from edgepack._arguments import integer
from edgepack._errors import InputError, warn
from edgepack.integrations._require import require
from edgepack.integrations._torch_devices import current_stream, to_device, to_tensor
from edgepack.memory._reservation import pool_near
from edgepack.table._edge_reader import row_range
from edgepack.table._features import FeatureTable
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, check_graph, image_of

torch = require("torch", "torch")

_WEIGHT_TOLERANCE = 1e-4

# For each graph and each table that was given as its reverse, the relations that are known to be transposes.
_checked: "weakref.WeakKeyDictionary[StoredGraph, Any]" = weakref.WeakKeyDictionary()


class _Lists(NamedTuple):
    graph: StoredGraph
    relation: int

    def propagate(self, x: Any, **options: Any) -> Any:
        """The result is on the device of a tensor ``x``, and otherwise on the graph's."""
        schema, is_tensor = schema_of(self.graph), isinstance(x, torch.Tensor)
        x = x.detach() if is_tensor else x
        found = self.graph.propagate(
            x,
            edge_type=schema.relations[self.relation].name if schema.typed else None,
            stream=current_stream(pool_near(self.graph.memory, x).backend.name),
            **options,
        )
        return to_device(to_tensor(found), x.device) if is_tensor else to_tensor(found)

    @property
    def ends(self) -> list[Any]:
        """The node types of the rows, and of their neighbours."""
        stored, node_types = schema_of(self.graph).relations[self.relation], schema_of(self.graph).node_types
        return [node_types[stored.rows], node_types[stored.targets]]


class _Sum(torch.autograd.Function):  # type: ignore[misc, name-defined]
    """A sum is a product with a sparse matrix, whose transpose the reverse lists are, with or without normalisation."""

    @staticmethod
    def forward(context: Any, x: Any, lists: _Lists, reverse: _Lists, rows: range, how: dict[str, Any]) -> Any:
        context.arguments = lists, reverse, rows, how
        return lists.propagate(x, start=rows.start, stop=rows.stop, **how)

    @staticmethod
    def backward(context: Any, gradient: Any) -> tuple[Any, ...]:
        lists, reverse, rows, how = context.arguments
        if how["reduce"] == "mean":
            ones = gradient.new_ones(lists.ends[1].size)
            totals = lists.propagate(ones, start=rows.start, stop=rows.stop, weighted=how["weighted"])
            gradient = gradient / totals.where(totals > 0, 1).view(-1, *[1] * (gradient.dim() - 1))
        if len(rows) < (size := lists.ends[0].size):
            whole = gradient.new_zeros(size, *gradient.shape[1:])
            whole[rows.start : rows.stop] = gradient
            gradient = whole
        everyone = range(lists.ends[1].size)
        return _Sum.apply(gradient.contiguous(), reverse, lists, everyone, how | {"reduce": "sum"}), *[None] * 4


def propagate(
    graph: StoredGraph,
    x: Any,
    *,
    reverse: object = None,
    reduce: str = "sum",
    normalize: str | None = None,
    weighted: bool = False,
    edge_type: object = None,
    start: int = 0,
    stop: int | None = None,
) -> Any:
    """``graph.propagate`` from a tensor to a tensor on the same device. Sums and means have a gradient for ``x``.

    Parameters
    ----------
    reverse : GraphTable, TypedGraph or edge type, optional
        The same edges, stored under their other ends, through which the gradient flows back: a table that was built
        with the opposite ``direction``, or another relation of this one. It is not needed with ``direction="both"``,
        for a relation that has a ``reverse=``, or if ``x`` needs no gradient. The first call checks it.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([0, 0], [1, 2], direction="both")
    >>> x = torch.tensor([[1.0], [2.0], [4.0]], requires_grad=True)
    >>> propagate(graph, x, reduce="mean").sum().backward()
    >>> x.grad.tolist()
    [[2.0], [0.5], [0.5]]
    """
    lists = _Lists(graph, schema_of(check_graph(graph)).relation_number(edge_type))
    how = {"reduce": reduce, "normalize": normalize, "weighted": weighted}
    if not (torch.is_grad_enabled() and getattr(x, "requires_grad", False)):
        return lists.propagate(x, start=start, stop=stop, **how)
    if reduce == "max":
        raise InputError("reduce='max' has no gradient, but x requires one; use x.detach(), or a sum or a mean")
    rows = row_range(image_of(graph), lists.relation, start, stop)
    return _Sum.apply(x, lists, _reverse_of(lists, reverse, weighted), rows, how)


def _reverse_of(lists: _Lists, given: object, weighted: bool) -> _Lists:
    schema = schema_of(lists.graph)
    own = schema.relations[lists.relation]
    if given is None:
        if own.direction != "both" and own.reverse is None:
            raise InputError(
                "the gradient of propagate flows along the reverse lists. Give reverse= a table of the same edges with "
                f"direction={'out' if own.direction == 'in' else 'in'!r}, or on a TypedGraph their reverse edge type."
            )
        return lists if own.reverse is None else _Lists(lists.graph, own.reverse)
    if isinstance(given, StoredGraph):
        reverse = _Lists(given, schema_of(given).relation_number(own.name if schema.typed else None))
    else:
        reverse = _Lists(lists.graph, schema.relation_number(given))
    other = schema_of(reverse.graph).relations[reverse.relation]
    if reverse == lists and own.direction != "both":
        raise InputError(f"reverse is the very lists that are summed, which have direction={own.direction!r}")
    if weighted and own.weights and not other.weights:
        raise InputError("weighted=True needs the same weights in reverse, which was built without weights=")
    ends = [[(each.size, each.first_key) for each in side.ends] for side in (lists, reverse)]
    if other.num_edges != own.num_edges or ends[0] != ends[1][::-1]:
        raise InputError(
            f"reverse must store the same edges under their other ends, but it has {other.num_edges} edges under "
            f"{ends[1][0][0]} nodes, and the graph has {own.num_edges} edges that lead to {ends[0][1][0]}"
        )
    checked = _checked.setdefault(lists.graph, weakref.WeakKeyDictionary()).setdefault(reverse.graph, set())
    if (pair := (lists.relation, reverse.relation, bool(weighted))) not in checked:
        _check_transpose(lists, reverse, weighted)
        checked.add(pair)
    return reverse


def _check_transpose(lists: _Lists, reverse: _Lists, weighted: bool) -> None:
    """If B is the transpose of A, then u·Av equals v·Bu. For small random integers it hardly ever does otherwise."""
    generator = np.random.default_rng(0)
    u, v = (torch.from_numpy(generator.integers(-1024, 1024, end.size)).double() for end in lists.ends)
    if u @ lists.propagate(v) != v @ reverse.propagate(u):
        raise InputError(
            "reverse must store the same edges under their other ends, but its lists are not the transpose of the "
            "graph's. Either swap src and dst, or change direction, but not both."
        )
    if weighted:
        terms = u * lists.propagate(v, weighted=True)
        if abs(terms.sum() - v @ reverse.propagate(u, weighted=True)) > _WEIGHT_TOLERANCE * terms.norm():
            warn(
                "the weights of reverse differ from those of the graph, so the gradient is not exact. They were given "
                "differently, or weight_bits rounded them."
            )


def infer_layerwise(
    graph: StoredGraph,
    x: Any,
    layers: Iterable[Callable[..., Any]],
    *,
    reduce: str = "mean",
    normalize: str | None = None,
    weighted: bool = False,
    batch_size: int = 2**16,
    device: object = None,
) -> Any:
    """The exact output of a model for every node, in index order. It samples nothing, and computes no gradient.

    Each layer is finished for all nodes before the next begins, ``batch_size`` nodes at a time. So each edge is read
    once a layer, and two layers' rows are held at once.

    Parameters
    ----------
    x : Tensor or FeatureTable
        On a ``TypedGraph``, a mapping of those by node type, and so is the result.
    layers : iterable of callables
        ``layer(own, aggregated)`` gets some nodes' rows and what ``propagate`` gives for them, on the graph's device,
        and returns their next rows. On a ``TypedGraph`` it is ``layer(own, aggregated, node_type)``, and ``aggregated``
        is a mapping with each relation whose lists those nodes have, and whose neighbours have rows.
    reduce, normalize, weighted
        As for ``propagate``.
    device : str or torch.device, optional
        Where each layer's result is kept; by default, where the layer leaves it. With ``"cpu"`` and a graph on a GPU,
        it is then copied into a ``FeatureTable`` in the graph's reservation, which may spill.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([0, 1], [1, 2], direction="in")
    >>> infer_layerwise(graph, torch.tensor([[1.0], [2.0], [4.0]]), [torch.add, torch.add]).tolist()
    [[1.0], [4.0], [9.0]]
    """
    schema, size = schema_of(check_graph(graph)), integer(batch_size, "batch_size", 1)
    if schema.typed != isinstance(x, Mapping):
        raise InputError("x must be a mapping by node type for a TypedGraph, and one tensor or FeatureTable otherwise")
    current = {schema.node_type_number(kind): rows for kind, rows in (x if schema.typed else {None: x}).items()}
    how = {"reduce": reduce, "normalize": normalize, "weighted": weighted}
    with torch.no_grad():
        for layer in layers:
            current = {number: _readable(graph, number, rows) for number, rows in current.items()}
            current = {number: _next_rows(graph, number, current, layer, how, size, device) for number in current}
    return {schema.node_types[number].name: rows for number, rows in current.items()} if schema.typed else current[0]


def _readable(graph: StoredGraph, node_type: int, rows: Any) -> Any:
    """Rows that ``propagate`` need not copy for each range."""
    schema = schema_of(graph)
    if isinstance(rows, FeatureTable):
        return rows
    rows, nodes = torch.as_tensor(rows).detach(), schema.node_types[node_type]
    if rows.shape[:1] != (nodes.size,):
        of_type = f" of type {nodes.name!r}" * schema.typed
        raise InputError(f"x has the shape {tuple(rows.shape)}, but there are {nodes.size} nodes{of_type}")
    if graph.memory.devices == ("cpu",) or str(rows.device) == graph.memory.devices[0]:
        return to_device(rows, graph.memory.devices[0]).contiguous()
    keys, name = image_of(graph).host_keys(node_type), nodes.name if schema.typed else None
    return FeatureTable(graph, rows, keys=keys, node_type=name, stream=current_stream(rows.device))  # type: ignore[arg-type]


def _next_rows(
    graph: StoredGraph,
    node_type: int,
    current: dict[int, Any],
    layer: Callable[..., Any],
    how: dict[str, Any],
    batch_size: int,
    device: object,
) -> Any:
    schema, rows, found = schema_of(graph), current[node_type], None
    nodes, stream = schema.node_types[node_type], current_stream(graph.memory.devices[0])
    for start in range(0, max(nodes.size, 1), batch_size):
        stop = min(start + batch_size, nodes.size)
        if isinstance(rows, FeatureTable):
            own = to_tensor(rows.gather(image_of(graph).keys(node_type, start, stop, stream), stream=stream))
        else:
            own = rows[start:stop].clone()  # The layer may work in place, and later ranges read these rows.
        aggregated = {
            stored.name: _Lists(graph, number).propagate(current[stored.targets], start=start, stop=stop, **how)
            for number, stored in enumerate(schema.relations)
            if stored.rows == node_type and stored.targets in current
        }
        part = layer(own, aggregated, nodes.name) if schema.typed else layer(own, *aggregated.values())
        if not (isinstance(part, torch.Tensor) and part.shape[:1] == (stop - start,)):
            got = f"the shape {tuple(part.shape)}" if isinstance(part, torch.Tensor) else f"a {type(part).__name__}"
            raise InputError(f"a layer must return a tensor with a row for each of its {stop - start} nodes, not {got}")
        if found is None:
            found = part.new_empty(nodes.size, *part.shape[1:], device=part.device if device is None else device)
        found[start:stop] = part
    return found
