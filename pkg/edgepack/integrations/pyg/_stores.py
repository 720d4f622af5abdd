"""PyG's GraphStore and FeatureStore, for tables that never exist as tensors."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import torch_geometric.data as pyg
from torch import Tensor

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack.integrations._torch_devices import current_stream, to_host, to_tensor
from edgepack.integrations.pyg._pickling import pickled
from edgepack.memory.arrays._array import Array
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.table._features import FeatureTable
from edgepack.table._format import EdgeType, Relation
from edgepack.table._rows import gathering_device, row_schema_of
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, check_graph

Group = str | EdgeType | None


def node_counts(graph: StoredGraph) -> dict[Any, int]:
    """The number of nodes, by PyG's name for each node type. That name for a GraphTable is None."""
    return {kind.name if schema_of(graph).typed else None: kind.size for kind in schema_of(graph).node_types}


def relations(graph: StoredGraph) -> dict[Any, Relation]:
    """The relations, by PyG's name for each edge type. That name for a GraphTable is None."""
    return {relation.name if schema_of(graph).typed else None: relation for relation in schema_of(graph).relations}


def query(graph: StoredGraph, name: str, values: Tensor, node_type: str | None) -> Tensor:
    """``graph.contains``, ``graph.index`` or ``graph.keys_at``, from the host to the host."""
    of_type = () if node_type is None else (node_type,)
    return to_host(getattr(graph, name)(values, *of_type, stream=current_stream(graph.memory.devices[0])))


class GraphStore(pyg.GraphStore):
    """A ``GraphTable`` or ``TypedGraph`` as PyG's ``GraphStore``. Node ids are the table's keys.

    It is read-only, and is never decompressed, so ``get_edge_index``, ``coo`` and their like are refused.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
        Built with ``direction="in"`` or ``"both"``, since PyG samples incoming edges. Batches have ``e_id`` if it
        has ``edge_ids``. Its weights are the attribute ``"edge_weight"``, and its times ``"edge_time"``, or
        ``"time"`` if they are its nodes'.

    Examples
    --------
    >>> GraphStore(ep.GraphTable.from_edges([7], [2**40], direction="in")).get_all_edge_attrs()[0].size
    (2, 2)
    """

    def __init__(self, graph: StoredGraph) -> None:
        super().__init__()
        for name, relation in relations(check_graph(graph)).items():
            if relation.direction == "out":
                what = "the table" if name is None else f"edge type {name!r}"
                raise InputError(
                    f"PyG samples incoming edges, but {what} lists outgoing ones; build it with direction='in'"
                )
        self._graph = graph

    @property
    def graph(self) -> Any:
        """The table that it stands for."""
        return self._graph

    def get_all_edge_attrs(self) -> list[pyg.EdgeAttr]:
        sizes = list(node_counts(self._graph).values())
        return [
            pyg.EdgeAttr(name, "csc", size=(sizes[relation.targets], sizes[relation.rows]))
            for name, relation in relations(self._graph).items()
        ]

    def _get_edge_index(self, edge_attr: object) -> NoReturn:
        raise InputError(
            "a GraphStore is never decompressed into an edge_index. Sample it with the loaders or the "
            "NeighborSampler of edgepack.integrations.pyg, or read some lists with graph.neighbors(keys)."
        )

    def _put_edge_index(self, edge_index: object, edge_attr: object) -> NoReturn:
        self._remove_edge_index(edge_attr)

    def _remove_edge_index(self, edge_attr: object) -> NoReturn:
        raise InputError("a GraphStore cannot be changed; build another table")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_graph": pickled(self._graph)}


class FeatureStore(pyg.FeatureStore):
    """PyG's ``FeatureStore``, made of feature tables. An ``index`` holds keys, or for an edge attribute edge ids.

    ``put_tensor`` takes a ``FeatureTable``, or the rows of every node, of which it makes one in the graph's
    reservation. An index of None, or a slice, follows index order. A relation that ``reverse=`` added has the
    attributes of its original, unless it is given its own of the same name.

    Parameters
    ----------
    graph : GraphTable or TypedGraph
    attributes : mapping, optional
        From a name, or for a TypedGraph from ``(node or edge type, name)``, to what ``put_tensor`` takes.

    Examples
    --------
    >>> graph = ep.GraphTable.from_edges([7], [2**40], direction="in")
    >>> FeatureStore(graph, {"y": [3, 4]}).get_tensor(None, "y", [2**40]).tolist()
    [4]
    """

    def __init__(self, graph: StoredGraph, attributes: Mapping[Any, object] | None = None) -> None:
        super().__init__()
        self._graph = check_graph(graph)
        self._reverses = {name: schema_of(graph).reverse_made_from(i) for i, name in enumerate(relations(graph))}
        self._given: dict[tuple[Group, str], FeatureTable] = {}
        given = {} if attributes is None else instance(attributes, "attributes", Mapping)  # type: ignore[type-abstract]
        for key, values in given.items():
            group, name = key if isinstance(key, tuple) and len(key) == 2 else (None, key)
            self._put_tensor(values, pyg.TensorAttr(group, name, None))

    @property
    def _tables(self) -> dict[tuple[Group, str], FeatureTable]:
        """The tables that were given, and the same again for reverse relations that have none of their own."""
        tables = dict(self._given)
        for (group, name), table in self._given.items():
            if reverse := self._reverses.get(group):
                tables.setdefault((reverse, name), table)
        return tables

    def get_all_tensor_attrs(self) -> list[pyg.TensorAttr]:
        """It leaves out a GraphTable's edge attributes, since PyG's own loaders would index them by node."""
        listed = (
            key for key, table in self._tables.items() if schema_of(self._graph).typed or not row_schema_of(table).edges
        )
        return [pyg.TensorAttr(*key) for key in listed]

    def update_tensor(self, tensor: object, *args: Any, **kwargs: Any) -> bool:
        """Unlike PyG's, it keeps the old rows if the new ones are refused."""
        return bool(self.put_tensor(tensor, *args, **kwargs))

    def _put_tensor(self, tensor: Any, attr: pyg.TensorAttr) -> bool:
        graph, (group, name) = self._graph, self._key(attr)
        instance(name, "an attribute's name", str)
        if isinstance(tensor, FeatureTable):
            if attr.index is not None:
                raise InputError(f"the FeatureTable for {name!r} has its keys already, so index must be None")
            self._check_belongs(tensor, group, name)
        else:
            of_type: dict[str, Any] = {"edge_type" if isinstance(group, tuple) else "node_type": group}
            values = tensor.detach() if isinstance(tensor, Tensor) else tensor
            ordinal = gpu_of(values)
            stream = current_stream(graph.memory.devices[0] if ordinal is None else f"cuda:{ordinal}")
            tensor = FeatureTable(graph, values, keys=attr.index, **of_type, stream=stream)  # type: ignore[arg-type]
        self._given[group, name] = tensor
        return True

    def _check_belongs(self, table: FeatureTable, group: Group, name: str) -> None:
        header, graph = row_schema_of(table), self._graph
        if schema_of(table.graph) != schema_of(graph):
            raise InputError(f"the FeatureTable for {name!r} was made for another graph")
        own = list(relations(graph) if header.edges else node_counts(graph))[header.number]
        reverse = schema_of(graph).relations[header.number].reverse if header.edges else None
        if group != own and (reverse is None or group != list(relations(graph))[reverse]):
            raise InputError(f"the FeatureTable for {name!r} has the rows of {own!r}, not of {group!r}")

    def _get_tensor(self, attr: pyg.TensorAttr) -> Tensor | None:
        if (table := self._tables.get(self._key(attr))) is None:
            return None
        index: Any = slice(None) if attr.index is None else attr.index
        if isinstance(index, slice):
            index = np.arange(*index.indices(table.shape[0]))
            if not row_schema_of(table).edges:
                index = query(self._graph, "keys_at", index, attr.group_name)
        if isinstance(index, list | tuple | Array) or np.ndim(index):
            return gather(table, index)
        return gather(table, [index.item() if hasattr(index, "item") else index])[0]

    def _get_tensor_size(self, attr: pyg.TensorAttr) -> tuple[int, ...] | None:
        if (table := self._tables.get(self._key(attr))) is None:
            return None
        return table.shape if attr.index is None else tuple(self.get_tensor(attr).shape)

    def _remove_tensor(self, attr: pyg.TensorAttr) -> bool:
        return self._given.pop(self._key(attr), None) is not None

    @staticmethod
    def _key(attr: pyg.TensorAttr) -> tuple[Group, str]:
        return attr.group_name, attr.attr_name

    def __getstate__(self) -> dict[str, Any]:
        tables = {key: pickled(table) for key, table in self._given.items()}
        return self.__dict__ | {"_graph": pickled(self._graph), "_given": tables}


def tables_of(store: FeatureStore) -> dict[tuple[Group, str], FeatureTable]:
    return store._tables


def gather(table: FeatureTable, wanted: Any) -> Tensor:
    """``wanted`` is keys or a batch."""
    return to_tensor(table.gather(wanted, stream=current_stream(gathering_device(table, wanted))))


def is_data(data: Any) -> bool:
    """Whether it is a ``Data`` or a ``HeteroData``, rather than a pair of stores."""
    return isinstance(data, pyg.Data | pyg.HeteroData)


def graph_store_of(data: Any) -> GraphStore | None:
    """Returns None for edges that are not yet compressed: a ``Data``, a ``HeteroData`` or another GraphStore."""
    if is_data(data):
        return None
    if not (isinstance(data, tuple | list) and len(data) == 2 and isinstance(data[0], pyg.FeatureStore)):
        given = type(data).__name__
        if isinstance(data, tuple | list) and len(data) == 2:
            given += f" of {type(data[0]).__name__} and {type(data[1]).__name__}"
        advice = "; pass (FeatureStore(graph), GraphStore(graph))" * isinstance(data, StoredGraph)
        raise InputError(f"data must be a Data, a HeteroData or (FeatureStore, GraphStore), not a {given}{advice}")
    features, store = data
    if not isinstance(store, pyg.GraphStore):
        raise InputError(f"data[1] must be a GraphStore, not a {type(store).__name__}")
    if not isinstance(store, GraphStore):
        return None
    if isinstance(features, FeatureStore) and schema_of(features._graph) != schema_of(store.graph):
        raise InputError("data's FeatureStore was made for another graph than its GraphStore")
    return store
