"""PyG's samplers of whole subgraphs: ShaDow-GNN's (Zeng et al. 2021) and GraphSAINT's (Zeng et al. 2020)."""

import itertools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.sampler import NodeSamplerInput, SamplerOutput
from tqdm import tqdm

import edgepack as ep
from edgepack._arguments import instance, integer
from edgepack._errors import InputError
from edgepack.integrations._torch_devices import current_stream, to_host
from edgepack.integrations.pyg._batches import Assembly
from edgepack.integrations.pyg._inputs import read_nodes
from edgepack.integrations.pyg._options import switch
from edgepack.integrations.pyg._sampler import NeighborSampler
from edgepack.integrations.pyg._tables import edges_of
from edgepack.integrations.pyg._walker import Walker, loader_keywords, outgoing_table

# Each node of a tree is compared with its neighbours in so many trees. More would take fewer calls but more work.
_TREES_AT_ONCE = 32


def _induced(graph: Any, nodes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each edge among these nodes, in order of centre: the places of its neighbour and its centre, and its id."""
    found = ep.induced_subgraph(graph, nodes, stream=current_stream(graph.memory.devices[0]))
    neighbor, center, ids = map(to_host, (found.neighbor, found.center, found.edge_ids))
    return neighbor, center, ids


def _subgraph(data: Data, graph: Any, nodes: Tensor, row: Tensor, col: Tensor, ids: Tensor) -> Data:
    subgraph = Assembly(data, SamplerOutput(nodes, row, col, ids), graph.memory, None, None, None).finish()
    subgraph.num_nodes = len(nodes)
    if "batch" in data:  # PyG's neighbour loaders overwrite it, but its subgraph loaders keep it.
        subgraph.batch = data.batch[nodes.to(data.batch.device)]
    return subgraph


class _SubgraphLoader(torch.utils.data.DataLoader):
    def __init__(self, graph: Any, dataset: Any, keywords: dict[str, Any]) -> None:
        # Lightning remakes a loader from the attributes of the last one, which have these two.
        own = {name: value for name, value in keywords.items() if name not in ("dataset", "collate_fn")}
        super().__init__(dataset, **loader_keywords(graph, own))
        del self.collate_fn  # This leaves the method, with no cycle that would hold the table.


class ShaDowKHopSampler(_SubgraphLoader):
    """``torch_geometric.loader.ShaDowKHopSampler``: for each root, the subgraph that its sampled tree induces.

    ``memory`` is as for ``NeighborLoader``. A batch also has ``n_id`` and ``e_id``.

    Examples
    --------
    >>> data = Data(edge_index=torch.tensor([[1, 2, 1, 3], [0, 0, 2, 1]]), num_nodes=4)
    >>> batch = next(iter(ShaDowKHopSampler(data, depth=1, num_neighbors=5, batch_size=2)))
    >>> batch.n_id.tolist(), batch.root_n_id.tolist(), batch.edge_index.tolist()
    ([0, 1, 2, 1, 3], [0, 3], [[1, 1, 2, 4], [0, 2, 0, 3]])
    """

    def __init__(
        self,
        data: Data,
        depth: int,
        num_neighbors: int,
        node_idx: Tensor | None = None,
        replace: bool = False,
        *,
        memory: ep.Reservation | None = None,
        **kwargs: Any,
    ) -> None:
        self.data, self.depth = instance(data, "data", Data), integer(depth, "depth", 0)
        self.num_neighbors, self.replace = integer(num_neighbors, "num_neighbors"), switch(replace, "replace")
        fanouts = [max(self.num_neighbors, -1)] * self.depth
        self._trees = NeighborSampler(data, fanouts, replace=self.replace, disjoint=True, memory=memory)
        self.node_idx = read_nodes(self._trees.graph, node_idx, "node_idx")[1]
        super().__init__(self._trees.graph, range(len(self.node_idx)), kwargs)

    def collate_fn(self, places: list[int]) -> Batch:
        """The batch of the roots at these places of ``node_idx``."""
        roots, count = self.node_idx[places], self._trees.graph.num_nodes
        out = self._trees.sample_from_nodes(NodeSamplerInput(None, roots))
        # A member is a node within a tree. In this order, each tree's nodes ascend.
        members = (out.batch * count + out.node).cpu().sort().values
        starts = torch.searchsorted(members, torch.arange(len(roots) + 1) * count)
        cuts = [*starts[:-1:_TREES_AT_ONCE].tolist(), len(members)]
        parts = [self._edges(members, start, stop) for start, stop in itertools.pairwise(cuts)]
        row, col, ids = torch.cat(parts, dim=1)
        order = row.argsort(stable=True)
        subgraph = _subgraph(self.data, self._trees.graph, members % count, row[order], col[order], ids[order])
        batch = Batch(**subgraph.to_dict() | {"batch": members // count, "ptr": starts})
        batch.root_n_id = torch.searchsorted(members, torch.arange(len(roots)) * count + roots)
        if "y" in self.data and self.data.is_node_attr("y"):
            y, places = batch.y, batch.root_n_id.tolist()
            batch.y = [y[place] for place in places] if isinstance(y, list) else y[places]
        return batch

    def _edges(self, all_members: Tensor, start: int, stop: int) -> Tensor:
        """The sources, targets and ids of the edges within each tree of these members."""
        members, count = all_members[start:stop], self._trees.graph.num_nodes
        nodes, node_of_member = (members % count).unique(return_inverse=True)
        neighbor, center, ids = _induced(self._trees.graph, nodes)
        firsts = torch.searchsorted(center, torch.arange(len(nodes) + 1))
        degrees = firsts.diff()[node_of_member]
        col = torch.repeat_interleave(degrees)
        edge = torch.arange(len(col)) + (firsts[node_of_member] - degrees.cumsum(0) + degrees)[col]
        wanted = (members - members % count)[col] + nodes[neighbor[edge]]
        row = torch.searchsorted(members, wanted).clamp(max=len(members) - 1)
        return torch.stack([row + start, col + start, ids[edge]])[:, members[row] == wanted]


class GraphSAINTRandomWalkSampler(_SubgraphLoader):
    """``torch_geometric.loader.GraphSAINTRandomWalkSampler``: the subgraphs that the nodes of some walks induce.

    ``memory`` is as for ``NeighborLoader``. A batch also has ``n_id`` and ``e_id``. It reads and writes PyG's file in
    ``save_dir``.

    Examples
    --------
    >>> data = Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 0]]), num_nodes=3)
    >>> [batch.edge_index.tolist() for batch in GraphSAINTRandomWalkSampler(data, batch_size=1, walk_length=2)]
    [[[0, 1, 2], [1, 2, 0]]]
    """

    def __init__(
        self,
        data: Data,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | None = None,
        log: bool = True,
        *,
        memory: ep.Reservation | None = None,
        **kwargs: Any,
    ) -> None:
        self.data, self._roots = instance(data, "data", Data), integer(batch_size, "batch_size", 1)
        self.walk_length, self.num_steps = integer(walk_length, "walk_length", 0), integer(num_steps, "num_steps", 1)
        self.sample_coverage, self.save_dir, self.log = integer(sample_coverage, "sample_coverage", 0), save_dir, log
        if self.sample_coverage and ("node_norm" in data or "edge_norm" in data):
            raise InputError("sample_coverage gives batches a node_norm and an edge_norm, but data has its own")
        self._walker = Walker(outgoing_table(data, True, memory), self.walk_length)
        self.N, self.E = self._walker.graph.num_nodes, self._walker.graph.num_edges
        if self.N == 0:
            raise InputError("data has no node to start a walk from")
        super().__init__(self._walker.graph, range(self.num_steps), kwargs)
        if self.sample_coverage:
            self.node_norm, self.edge_norm = self._norms()

    def collate_fn(self, steps: object) -> Data:
        """A new subgraph, whichever step it is for."""
        nodes, col, row, ids = self._draw()
        batch = _subgraph(self.data, self._walker.graph, nodes, row, col, ids)
        if self.sample_coverage:
            batch.node_norm, batch.edge_norm = self.node_norm[nodes], self.edge_norm[ids]
        return batch

    def _draw(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        nodes = self._walker.walk(torch.randint(self._walker.graph.num_nodes, (self._roots,)))[0].unique()
        return nodes, *_induced(self._walker.graph, nodes)

    def _norms(self) -> Any:
        if self.save_dir is None:
            return self._estimate_norms()
        path = Path(self.save_dir, f"graphsaintrandomwalksampler_{self.walk_length}_{self.sample_coverage}.pt")
        if not path.exists():
            torch.save(self._estimate_norms(), path)
        norms, graph = torch.load(path, weights_only=True), self._walker.graph
        if tuple(map(len, norms)) != (graph.num_nodes, graph.num_edges):
            raise InputError(f"{path} holds the norms of another graph; delete it, or give another save_dir")
        return norms

    def _estimate_norms(self) -> tuple[Tensor, Tensor]:
        """The paper's estimates, from whole epochs in which a node is drawn ``sample_coverage`` times on average.

        Those of nodes and edges that were never drawn, and the limit on an edge's, are PyG's.
        """
        graph = self._walker.graph
        of_nodes, of_edges = torch.zeros(graph.num_nodes), torch.zeros(graph.num_edges)
        subgraphs, drawn, wanted = 0, 0, graph.num_nodes * self.sample_coverage
        with tqdm(desc="Estimating GraphSAINT's normalization", total=wanted, disable=not self.log) as bar:
            while drawn < wanted or subgraphs % self.num_steps:
                nodes, _, _, ids = self._draw()
                of_nodes[nodes] += 1
                of_edges[ids] += 1
                subgraphs, drawn = subgraphs + 1, drawn + len(nodes)
                bar.update(min(drawn, wanted) - bar.n)
        sources = edges_of(self.data.stores[0], None)[0].cpu()
        edge_norm = (of_nodes[sources] / of_edges).clamp(max=1e4).nan_to_num(0.1)
        return subgraphs / graph.num_nodes / of_nodes.where(of_nodes > 0, 0.1), edge_norm
