"""Ranges, broadcast views and other inputs that cost nothing until they are read."""

import json

import numpy as np
import pytest

import edgepack as ep
from edgepack.memory._inputs import host_ids


@pytest.mark.parametrize(
    "ids",
    [range(0), range(5, 2), range(7), range(9, -9, -4), range(1 - 2**62, 2**62 - 1, 2**61 + 1), range(0, 1, 2**70)]
    + [range(top - 3, top) for top in (2**62, 2**63, 2**63 + 1, 2**64)],
    ids=str,
)
def test_a_range_is_read_as_its_list_is(ids):
    found, expected = host_ids(ids, "ids"), host_ids(list(ids), "ids")
    assert (found.tolist(), found.dtype) == (list(ids), expected.dtype)


def test_a_huge_range_is_refused_with_its_size_and_the_next_call_works(memory):
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1])
    with pytest.raises(ep.OutOfMemoryError, match=rf"read seeds: its {2**40} entries need at least 8.00 TiB \({2**43}"):
        sampler.sample(range(2**40))
    assert sampler.sample(range(1, 3)).nodes.tolist() == [1, 2]


def test_a_list_that_holds_itself_is_refused(memory):
    ids = []
    ids.append(ids)
    with pytest.raises(ep.InputError, match="one-dimensional"):
        ep.GraphTable.from_edges([1], [2], memory=memory).degree(ids)


def test_a_broadcast_view_of_integers_is_still_read_in_place():
    assert host_ids(np.broadcast_to(7, 2**40), "ids").strides == (0,)


@pytest.mark.footprint
def test_every_call_refuses_every_huge_input_with_an_error_of_its_own(python):
    """In a child under a cap on its address space, which is killed if it starts to read one."""
    program = """
        import json
        from support.lazy import other_outcomes
        print(json.dumps(other_outcomes()))
    """
    assert json.loads(python(program, EDGEPACK_THREADS="2")) == {}
