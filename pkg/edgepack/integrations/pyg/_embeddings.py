"""PyG's Node2Vec and MetaPath2Vec. They inherit its losses and negatives, and walk on a compressed table."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch_geometric.nn.models as pyg
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils.num_nodes import maybe_num_nodes, maybe_num_nodes_dict

import edgepack as ep
from edgepack._arguments import instance, integer
from edgepack._errors import InputError
from edgepack.integrations.pyg._options import switch
from edgepack.integrations.pyg._stores import node_counts, relations
from edgepack.integrations.pyg._walker import Walker, check_own_table, loader_keywords, outgoing_table


def _windows(walks: Tensor, size: int) -> Tensor:
    """Every run of ``size`` columns, as rows: first those that start at column 0, then at column 1, and so on."""
    return walks.unfold(1, size, 1).transpose(0, 1).reshape(-1, size)


class Node2Vec(pyg.Node2Vec):
    """``torch_geometric.nn.Node2Vec``, with any ``p`` and ``q``. It walks on a GPU, if there is one.

    Parameters
    ----------
    edge_index : Tensor or GraphTable
        Walks follow a table's stored lists, and its embeddings are in index order.
    memory : Reservation, optional
        Holds the table that is made of a tensor, and so decides where walks are taken.

    Examples
    --------
    >>> model = Node2Vec(torch.tensor([[0, 1], [1, 2]]), 8, walk_length=3, context_size=2, q=0.5)
    >>> model.pos_sample(torch.tensor([0])).tolist()
    [[0, 1], [1, 2]]
    """

    def __init__(
        self,
        edge_index: Any,
        embedding_dim: int,
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        num_negative_samples: int = 1,
        num_nodes: int | None = None,
        sparse: bool = False,
        *,
        memory: ep.Reservation | None = None,
    ) -> None:
        torch.nn.Module.__init__(self)  # PyG's own would ask for pyg-lib or torch-cluster.
        self.walk_length = integer(walk_length, "walk_length", 1) - 1  # PyG keeps the number of steps here.
        if integer(context_size, "context_size", 1) > walk_length:
            raise InputError(f"context_size is {context_size}, but a walk has only walk_length={walk_length} nodes")
        self.context_size, self.walks_per_node = context_size, integer(walks_per_node, "walks_per_node", 1)
        self.num_negative_samples = integer(num_negative_samples, "num_negative_samples", 0)
        self.embedding_dim, self.p, self.q, self.EPS = integer(embedding_dim, "embedding_dim", 1), p, q, 1e-15
        if isinstance(edge_index, ep.GraphTable):
            graph = check_own_table(edge_index, "edge_index", memory)
            if num_nodes not in (None, graph.num_nodes):
                raise InputError(f"num_nodes is {num_nodes}, but the table given as edge_index has {graph.num_nodes}")
        else:
            count = maybe_num_nodes(instance(edge_index, "edge_index, unless a GraphTable,", Tensor), num_nodes)
            graph = outgoing_table(Data(edge_index=edge_index, num_nodes=count), False, memory)
        self._walker, self.num_nodes = Walker(graph, self.walk_length, p=p, q=q), graph.num_nodes
        self.embedding = torch.nn.Embedding(self.num_nodes, embedding_dim, sparse=switch(sparse, "sparse"))

    def loader(self, **kwargs: Any) -> Any:
        """A ``DataLoader`` of positive and negative walks. On a GPU it starts no worker."""
        return super().loader(**loader_keywords(self._walker.graph, kwargs))

    def pos_sample(self, batch: Tensor) -> Tensor:
        """The windows of walks that start at these indices."""
        self._walker = self._walker.with_options(self.walk_length, p=self.p, q=self.q)  # They may have been set.
        return _windows(self._walker.walk(batch.repeat(self.walks_per_node))[0], self.context_size).to(batch.device)


class MetaPath2Vec(pyg.MetaPath2Vec):
    """``torch_geometric.nn.MetaPath2Vec``, walking on a compressed table: on a GPU, if there is one.

    Parameters
    ----------
    edge_index_dict : mapping from edge type to Tensor, or TypedGraph
        A table must have ``direction="out"`` or ``"both"``, and its embeddings are in index order.
    memory : Reservation, optional
        As for ``Node2Vec``.

    Examples
    --------
    >>> edges = {("a", "to", "b"): torch.tensor([[0], [1]]), ("b", "to", "a"): torch.tensor([[1], [0]])}
    >>> model = MetaPath2Vec(edges, 8, list(edges), walk_length=2, context_size=3)
    >>> next(iter(model.loader()))[0].tolist(), model("b").shape
    ([[0, 2, 0]], torch.Size([2, 8]))
    """

    def __init__(
        self,
        edge_index_dict: Any,
        embedding_dim: int,
        metapath: Sequence[Any],
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        num_negative_samples: int = 1,
        num_nodes_dict: Mapping[str, int] | None = None,
        sparse: bool = False,
        *,
        memory: ep.Reservation | None = None,
    ) -> None:
        if integer(context_size, "context_size", 1) > integer(walk_length, "walk_length", 0) + 1:
            raise InputError(f"context_size is {context_size}, but walk_length={walk_length} visits only one node more")
        metapath = [tuple(kind) for kind in metapath]
        if isinstance(edge_index_dict, ep.TypedGraph):
            graph = check_own_table(edge_index_dict, "edge_index_dict", memory)
            counts = node_counts(graph)
            if num_nodes_dict is not None and not num_nodes_dict.items() <= counts.items():
                raise InputError(f"num_nodes_dict is {num_nodes_dict}, but the table has {counts}")
            if incoming := [
                kind for kind, each in relations(graph).items() if kind in metapath and each.direction == "in"
            ]:
                raise InputError(f"walks follow outgoing edges, but {incoming[0]!r} was built with direction='in'")
        else:
            counts = maybe_num_nodes_dict(dict(edge_index_dict), dict(num_nodes_dict or {}))
            data = HeteroData({kind: {"num_nodes": count} for kind, count in counts.items()})
            for kind in metapath:
                if kind not in edge_index_dict:
                    raise InputError(f"metapath has the edge type {kind!r}, which edge_index_dict lacks")
                data[kind].edge_index = edge_index_dict[kind]
            graph = outgoing_table(data, False, memory)
        walker = Walker(graph, walk_length, metapath=metapath)
        # Without edges, PyG's class builds no lists of its own.
        sizes = walk_length, context_size, walks_per_node, num_negative_samples
        super().__init__({}, embedding_dim, metapath, *sizes, counts, switch(sparse, "sparse"))
        self._walker = walker

    def loader(self, **kwargs: Any) -> Any:
        """A ``DataLoader`` of positive and negative walks. On a GPU it starts no worker."""
        return super().loader(**loader_keywords(self._walker.graph, kwargs))

    def _pos_sample(self, batch: Tensor) -> Tensor:
        """As in PyG, a walk that has ended goes on at the embedding's last row, which belongs to no node."""
        walks, lengths = self._walker.walk(batch.repeat(self.walks_per_node))
        has_ended = torch.arange(walks.shape[1]) >= lengths[:, None]
        return _windows((walks + self.offset).masked_fill(has_ended, self.dummy_idx), self.context_size)
