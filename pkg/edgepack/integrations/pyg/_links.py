"""Batches around links that PyG's own ``edge_sample`` cannot give: with the links hidden, or with true negatives."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.sampler import EdgeSamplerInput, NegativeSampling
from torch_geometric.sampler.neighbor_sampler import neg_sample

from edgepack._errors import InputError
from edgepack.integrations._lockstep import Lockstep
from edgepack.integrations._torch_devices import current_stream, to_host
from edgepack.integrations.pyg._random import draw_negatives
from edgepack.integrations.pyg._stores import node_counts, query
from edgepack.integrations.pyg._tables import ends
from edgepack.sampling._negatives import TRIES


class LinkOptions(NamedTuple):
    edge_type: Any
    exclude_seed_edges: bool | str
    reverse_edge_type: Any
    true_negatives: bool


class TableNegatives:
    """Draws as ``negatives`` does. With ``keyed``, each draw is an index: PyG would invent ids between sparse keys."""

    def __init__(self, negatives: NegativeSampling, graph: Any, keyed: bool, edge_type: object) -> None:
        self.amount, self.is_binary, self.is_triplet = negatives.amount, negatives.is_binary, negatives.is_triplet
        self._negatives, self._graph, self._keyed, self._edge_type = negatives, graph, keyed, edge_type
        self._types = dict(zip(("src", "dst"), ends(edge_type), strict=True))

    def sample(self, num_samples: int, endpoint: str, num_nodes: int) -> Tensor:
        drawn = draw_negatives(self._negatives, num_samples, endpoint, num_nodes)
        return query(self._graph, "keys_at", drawn, self._types[endpoint]).view(torch.int64) if self._keyed else drawn

    def for_links(self, links: EdgeSamplerInput, node_times: Mapping[Any, Any], true_only: bool) -> Tensor:
        """What ``LinkSampler.sample`` takes as ``negatives``. A fraction of a negative is rounded up for each link."""
        count, k = len(links.row), math.ceil(self.amount)
        pairs = links.row.repeat_interleave(k).repeat(2, 1)
        one_each = TableNegatives(self._negatives, self._graph, self._keyed, self._edge_type)
        one_each.amount, waiting = 1, torch.arange(count * k)
        lockstep = Lockstep(self._graph)
        for _ in range(TRIES):
            times = None if links.time is None else links.time[waiting // k]
            for row, (endpoint, kind) in (
                list(enumerate(self._types.items()))[self.is_triplet() :] if len(waiting) else ()
            ):
                size = node_counts(self._graph)[kind]
                pairs[row, waiting] = neg_sample(waiting, one_each, size, times, node_times.get(kind), endpoint)
            waiting = waiting[self._is_false(*pairs[:, waiting])] if true_only else waiting[:0]
            # The ranks of a partitioned graph must answer each other's questions for as long as any has one.
            if not (true_only and lockstep.largest(len(waiting))):
                break
        if len(waiting):
            raise InputError(
                f"true_negatives found no negative for the link from {int(links.row[waiting[0] // k])} in {TRIES} "
                "draws: nearly every pair that can be drawn is an edge"
            )
        return pairs[1].view(count, k) if self.is_triplet() else pairs.view(2, count, k)

    def _is_false(self, src: Tensor, dst: Tensor) -> Tensor:
        of_type = {} if self._edge_type is None else {"edge_type": self._edge_type}
        stream = current_stream(self._graph.memory.devices[0])
        is_edge: Tensor = to_host(self._graph.has_edges(src, dst, **of_type, stream=stream))
        return is_edge | (src == dst) if self._types["src"] == self._types["dst"] else is_edge


def link_of_tree(trees: Tensor, count: int, k: int) -> Tensor:
    """PyG numbers a tree by its link. A LinkBatch numbers it by its end."""
    return torch.where(trees < 2 * count, trees % count, (trees - 2 * count) % (count * max(k, 1)) // max(k, 1))


def link_metadata(batch: Any, links: EdgeSamplerInput, negatives: TableNegatives | None) -> tuple[Any, ...]:
    """As PyG has it. There, negative number i belongs to link i modulo their count."""
    src, dst, count = to_host(batch.src_index), to_host(batch.dst_index), len(links.row)
    if not count:
        return metadata_of_no_links(links, negatives)
    if negatives is None:
        return links.input_id, torch.stack([src, dst]), links.label, links.time
    drawn = to_host(batch.neg_index)
    if negatives.is_triplet():
        return links.input_id, src, dst, drawn.squeeze(-1), links.time
    wanted = math.ceil(count * negatives.amount)
    pairs = torch.cat([torch.stack([src, dst]), drawn.view(2, count, -1).mT.flatten(1)[:, :wanted]], dim=1)
    labels = torch.ones(count) if links.label is None else links.label
    times = None if links.time is None else links.time[torch.arange(count + wanted) % count]
    return links.input_id, pairs, torch.cat([labels, labels.new_zeros(wanted, *labels.shape[1:])]), times


def metadata_of_no_links(links: EdgeSamplerInput, negatives: TableNegatives | None) -> tuple[Any, ...]:
    nothing = torch.empty(0, dtype=torch.int64)
    if negatives is not None and negatives.is_triplet():
        return links.input_id, nothing, nothing, nothing.view(0, negatives.amount).squeeze(-1), links.time
    labels = torch.ones(0) if links.label is None and negatives is not None else links.label
    return links.input_id, nothing.view(2, 0), labels, links.time
