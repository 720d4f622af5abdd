import gc

import pytest

import edgepack as ep


@pytest.mark.parametrize("turn", range(2))
def test_a_collection_frees_nothing_of_an_earlier_test(stand_in, turn):
    before = stand_in.calls()
    gc.collect()
    assert stand_in.calls() == before
    cycle = [ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda:0"))]
    cycle.append(cycle)
