"""Features beside other graphs, closed reservations and results that are not batches."""

import numpy as np
import pytest

import edgepack as ep


def test_a_traceback_keeps_no_table_mapped(device):
    with ep.Reservation(device) as memory:
        features = ep.FeatureTable(ep.GraphTable.from_edges([1], [2**40], memory=memory), [1, 2])
        with pytest.raises(ep.UnknownKeyError) as caught:
            features.gather([9])
    assert (caught.value.key, memory.reserved) == (9, 0)


def test_a_batch_of_the_same_edges_in_another_order_is_refused(memory):
    first, same, other = (
        ep.GraphTable.from_edges([1, 1], dst, edge_ids=True, memory=memory) for dst in ([2, 3], [2, 3], [3, 2])
    )
    features = ep.FeatureTable(first, [12, 13], edge_type=True)
    assert features.gather(ep.NeighborSampler(same, [-1]).sample([1])).tolist() == [12, 13]
    with pytest.raises(ep.InputError, match="another graph"):
        features.gather(ep.NeighborSampler(other, [-1]).sample([1]))


def test_lists_keep_64_bit_integers_and_walks_are_no_batch(memory):
    graph = ep.GraphTable.from_edges([1], [2], memory=memory)
    features = ep.FeatureTable(graph, [[1], [2**63 + 1]])
    assert (features.dtype, features.gather([2]).tolist()) == (np.uint64, [[2**63 + 1]])
    with pytest.raises(ep.InputError, match="not walks"):
        features.gather(ep.RandomWalker(graph, 1).walk([1]))
