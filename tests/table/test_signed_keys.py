"""Rows without keys are in index order, which is not the order of the keys if only some are negative."""

import numpy as np
import pytest

import edgepack as ep


@pytest.mark.parametrize("keys", [[-5, 3, 7], [-(2**63), 2**63 - 2, 2**63 - 1]], ids=["sparse", "consecutive"])
def test_rows_without_keys_stay_in_index_order_and_warn(memory, keys):
    graph = ep.GraphTable.from_edges([], [], nodes=keys, memory=memory)
    message = f"is taken in index order.* goes to the key {keys[1]}, .* keys="
    with pytest.warns(ep.EdgepackWarning, match=f"values {message}") as caught:
        features = ep.FeatureTable(graph, [10, 20, 30])
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(ep.EdgepackWarning, match=message):
        slots = ep.SlotTable(graph, {"a": ([0, 1, 2, 3], [10, 20, 30])})
    assert features.gather(keys).tolist() == slots.gather(keys)[1].tolist() == [30, 10, 20]

    assert ep.FeatureTable(graph, [10, 20, 30], keys=graph.keys()).gather(keys).tolist() == [30, 10, 20]
    assert ep.FeatureTable(graph, [10, 20, 30], keys=keys).gather(keys).tolist() == [10, 20, 30]


@pytest.mark.parametrize("keys", [[0, 3, 7], [-7, -5, -1], np.array([3, 7, 2**64 - 5], np.uint64)])
def test_there_is_no_warning_where_the_two_orders_agree(keys):
    graph = ep.GraphTable.from_edges([], [], nodes=keys, memory=ep.Reservation("cpu"))
    assert ep.FeatureTable(graph, [10, 20, 30]).gather(keys).tolist() == [10, 20, 30]


def test_only_the_node_type_with_negative_keys_warns():
    graph = ep.TypedGraph.from_edges({("user", "buys", "item"): ([-5, 3], [1, 9])}, memory=ep.Reservation("cpu"))
    assert ep.FeatureTable(graph, [10, 20], node_type="item").gather([1]).tolist() == [10]
    assert ep.FeatureTable(graph, [10, 20], edge_type="buys").gather([0]).tolist() == [10]
    with pytest.warns(ep.EdgepackWarning, match="keys="):
        ep.FeatureTable(graph, [10, 20], node_type="user")
