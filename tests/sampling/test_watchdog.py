"""A GPU that drives a display ends a kernel that runs for seconds, so no thread may read a hub's row alone."""

import numpy as np
import pytest

import edgepack as ep

DEGREE = 20_000


def star(device):
    leaves = np.arange(1, DEGREE + 1)
    return ep.GraphTable.from_edges(0 * leaves, leaves, direction="both", memory=ep.Reservation(device))


def test_a_warp_shares_a_node2vec_step_at_a_hub(stand_in):
    """The way back is all but certain, and is one proposal in 20,000, so most of these steps end in a scan."""
    with stand_in.faults(f"watchdog=0:{2 * DEGREE}"):
        walker = ep.RandomWalker(star("cuda:0"), 2, p=1e-12, q=2)
        walks = [walker.walk([leaf], random_seed=0).nodes.tolist() for leaf in (1, 777, DEGREE)]
    assert walks == [[[1, 0, 1]], [[777, 0, 777]], [[DEGREE, 0, DEGREE]]]
    assert stand_in.violations() == []


def test_walks_that_may_still_take_seconds_warn_there_alone(stand_in):
    graph = star("cuda:0")
    ep.RandomWalker(graph, 80, p=1e-12)
    with stand_in.faults("watchdog=0:1000000"):
        with pytest.warns(ep.EdgepackWarning, match=r"cuda:0 drives a display.*degree 20000.*device='cuda:0'"):
            ep.RandomWalker(graph, 80, p=1e-12)
        ep.RandomWalker(graph, 80, p=1e-12, device="cuda:0")
        ep.RandomWalker(graph, 80, p=4, q=0.25)
        ep.RandomWalker(star("cpu"), 80, p=1e-12)
