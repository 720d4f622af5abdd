"""Blocks are views of a batch's hops, and a model that goes through them computes what one on the whole graph does."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.memory.arrays._array import alias
from support import gpu, shop
from support.oracle import skewed_edges

SRC, DST = skewed_edges(0, 80, 400)


@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
def test_layers_through_blocks_equal_layers_on_the_whole_graph(memory, index_dtype):
    weights, seeds = np.arange(400) % 5, [3, 70, 9]
    options = {"direction": "in", "num_nodes": 80, "weights": weights, "edge_ids": True}
    graph = ep.GraphTable.from_edges(SRC, DST, memory=memory, **options)
    batch = ep.NeighborSampler(graph, [-1] * 3, revisit=True, edge_values=True, index_dtype=index_dtype).sample(seeds)
    used, blocks = memory.used, batch.blocks()
    assert (len(blocks), memory.used) == (3, used)

    adjacency, everyone, own = np.eye(80), np.arange(80.0), batch.nodes.numpy().astype(float)
    np.add.at(adjacency, (DST, SRC), weights)
    for block in blocks:
        assert (len(own), block.edge_times) == (block.num_src, None)
        neighbor, center = block.edge_index.numpy()
        assert batch.nodes.numpy()[neighbor].tolist() == SRC[block.edge_ids.numpy()].tolist()
        own = own[: block.num_dst] + np.bincount(center, own[neighbor] * block.edge_weights.numpy(), block.num_dst)
        everyone = adjacency @ everyone
    assert own.tolist() == everyone[seeds].tolist()


def test_a_blocks_two_rows_are_exported_with_their_stride_and_copied_without(memory, device):
    graph = ep.GraphTable.from_edges(SRC, DST, memory=memory)
    batch = ep.NeighborSampler(graph, [2, 2], revisit=True).sample([0])
    outer, whole = batch.blocks()[0].edge_index, batch.edge_index.numpy().copy()
    assert gpu.address_of(outer) == gpu.address_of(batch.edge_index) + 16
    del batch
    tensor = gpu.consume(outer)
    assert (tensor.strides[0], tensor.strides[1]) == (whole.shape[1], 1)
    gpu.delete(tensor)
    assert outer.tolist() == gpu.numpy_of(outer, dl_device=(1, 0)).tolist() == whole[:, 2:].tolist()
    assert alias(outer).numpy().tobytes() == whole[:, 2:].tobytes()
    assert alias(outer).numpy().flags.c_contiguous


def test_typed_links_have_blocks_by_type(memory):
    sampler = ep.LinkSampler(shop.build(memory), [2, 0, 1], revisit=True, edge_type=shop.BUYS)
    batch = sampler.sample(*(end[:4] for end in shop.EDGES[shop.BUYS]))
    outer, empty, inner = batch.blocks()
    assert outer.num_src == {kind: len(nodes) for kind, nodes in batch.nodes.items()}
    assert outer.num_dst == empty.num_src == empty.num_dst == inner.num_src
    assert inner.num_dst == {kind: counts[0] for kind, counts in batch.nodes_per_hop.items()}
    for kind, edges in batch.edge_index.items():
        assert np.hstack([block.edge_index[kind] for block in (inner, empty, outer)]).tolist() == edges.tolist()
        assert ([inner.num_src[kind[2]], inner.num_dst[kind[0]]] > inner.edge_index[kind].numpy().T).all()


def test_they_need_revisit():
    graph = ep.GraphTable.from_edges([1], [2])
    assert ep.NeighborSampler(graph, [], revisit=True).sample([1]).blocks() == []
    for batch in ep.NeighborSampler(graph, [1]).sample([1]), ep.induced_subgraph(graph, [1]):
        with pytest.raises(ep.InputError, match=r"blocks\(\) needs a sampler with revisit=True"):
            batch.blocks()
