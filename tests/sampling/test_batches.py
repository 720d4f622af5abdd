"""The shape of a batch, byte for byte against the oracle."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.sampling import _plan
from support.oracle import Oracle, contents, skewed_edges

EDGES = skewed_edges(0, 400, 6000)
FANOUTS = [[1], [3, 2], [15, 10, 5], [32, 17], [33, 2], [200], [-1], [-1, -1], [4, -1, 3], [0, 3], [3, 0, 2], []]


@pytest.mark.parametrize("fanouts", FANOUTS, ids=str)
@pytest.mark.parametrize("replace", [False, True], ids=["subset", "replace"])
@pytest.mark.parametrize("revisit", [False, True], ids=["once", "revisit"])
def test_batches_match_the_oracle(memory, fanouts, replace, revisit):
    seeds = [7, 0, 399, 7, 1, 250, 2, 0, 130]
    expected = Oracle(*EDGES, num_nodes=400).sample(seeds, fanouts, 5, replace=replace, revisit=revisit)
    # With few nodes the map of positions is direct, and with many it is hashed.
    for num_nodes in 400, 300_000:
        graph = ep.GraphTable.from_edges(*EDGES, num_nodes=num_nodes, memory=memory)
        sampler = ep.NeighborSampler(graph, fanouts, replace=replace, revisit=revisit)
        assert contents(sampler.sample(seeds, random_seed=5)) == expected


@pytest.mark.parametrize("fanouts", [[4, 3], [40], [-1]], ids=str)
def test_batches_of_many_tiles_match_the_oracle(memory, fanouts):
    rng = np.random.default_rng(1)
    keys = rng.integers(2**64, size=9000, dtype=np.uint64)
    src, dst = keys[skewed_edges(1, 9000, 40_000)]
    seeds = np.concatenate([rng.choice(dst, 2500), rng.integers(2**64, size=50, dtype=np.uint64)])
    rng.shuffle(seeds)
    graph = ep.GraphTable.from_edges(src, dst, direction="in", memory=memory)
    batch = ep.NeighborSampler(graph, fanouts, missing="empty", index_dtype="int32").sample(seeds, random_seed=-3)
    assert contents(batch) == Oracle(src, dst, direction="in").sample(seeds, fanouts, -3)
    assert (batch.nodes.dtype, batch.indices.dtype, batch.edge_index.dtype) == (np.uint64, np.int32, np.int32)


@pytest.mark.parametrize(("fanout", "repeats"), [(33, 250), (17_000, 1)])
def test_wide_draws_that_cross_the_tasks_of_the_cpu_match_the_oracle(fanout, repeats):
    """A task is 8,192 edges. Its ends fall in rows that are drawn from, and in rows that are taken whole."""
    degrees = [fanout + 1, fanout - 1, 0, fanout * 3 // 2]
    src, dst = np.repeat(range(4), degrees), np.arange(sum(degrees))
    seeds = [0, 1, 2, 3] * repeats
    graph = ep.GraphTable.from_edges(src, dst, memory=ep.Reservation("cpu"))
    batch = ep.NeighborSampler(graph, [fanout]).sample(seeds, random_seed=1)
    assert contents(batch) == Oracle(src, dst).sample(seeds, [fanout], 1)


def test_a_scan_of_more_tiles_than_a_block_has_threads(memory):
    graph = ep.GraphTable.from_edges([0, 0, 1], [0, 1, 1], memory=memory)
    keys = np.random.default_rng(0).integers(2, size=258 * 1024)
    np.testing.assert_array_equal(np.diff(graph.neighbors(keys)[0].numpy()), 2 - keys)


def test_a_huge_possible_hop_is_counted_first(memory):
    """The worst case is gigabytes, but only the hub could reach it, and it is not among the seeds."""
    src = np.concatenate([np.zeros(100_000, np.int64), np.arange(1, 2001)])
    graph = ep.GraphTable.from_edges(src, np.arange(len(src)) % 2001, memory=memory)
    batch = ep.NeighborSampler(graph, [10**18]).sample(np.arange(1, 2001))
    assert _plan.COUNT_FIRST_ABOVE < 2000 * 100_000
    assert batch.edges_per_hop == [2000]
    assert memory.peak < 2**20


def test_a_repeated_seed_keeps_its_slot(memory):
    graph = ep.GraphTable.from_edges([8, 9, 1], [1, 2, 8], memory=memory)
    batch = ep.NeighborSampler(graph, [-1, -1]).sample([8, 8, 9])
    assert batch.nodes.tolist() == [8, 8, 9, 1, 2]
    assert batch.edge_index.tolist() == [[3, 3, 4, 0], [0, 1, 2, 3]]


def test_an_empty_frontier_and_no_seeds(memory):
    graph = ep.GraphTable.from_edges([0], [1], memory=memory)
    for fanouts in [2, 2, 2], [-1, -1, -1]:
        sampler = ep.NeighborSampler(graph, fanouts)
        batch = sampler.sample([0])
        assert (batch.nodes_per_hop, batch.edges_per_hop) == ([1, 1, 0, 0], [1, 0, 0])
        batch = sampler.sample([])
        assert (batch.nodes_per_hop, batch.edges_per_hop) == ([0, 0, 0, 0], [0, 0, 0])
        assert (batch.nodes.numpy().shape, batch.edge_index.numpy().shape) == ((0,), (2, 0))


def test_a_seed_is_recorded_and_repeats_its_batch(memory):
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges(*EDGES, memory=memory), [5, 5])
    drawn = sampler.sample([0, 1, 2])
    assert contents(sampler.sample([0, 1, 2], random_seed=drawn.random_seed)) == contents(drawn)
    assert sampler.sample([0]).random_seed != drawn.random_seed
    seeds = [0, 1, -1, 2**64, 2**200, (0, 1), (1, 0), (0, 1, 0), (1, 16), (17, 0)]
    batches = [sampler.sample([0, 1, 2], random_seed=seed) for seed in seeds]
    assert [batch.random_seed for batch in batches] == seeds
    assert len({tuple(batch.nodes.tolist()) for batch in batches}) == len(seeds)
    assert contents(sampler.sample([0, 1, 2], random_seed=(np.int32(0), 1))) == contents(batches[5])


def test_a_later_call_never_overwrites_a_result(memory):
    graph, oracle = ep.GraphTable.from_edges(*EDGES, num_nodes=400, memory=memory), Oracle(*EDGES, num_nodes=400)
    sampler = ep.NeighborSampler(graph, [4, 4], batch_size=8)
    batches = {size: sampler.sample(range(size), random_seed=size) for size in (8, 1, 30, 7)}
    for size, batch in batches.items():
        assert contents(batch) == oracle.sample(range(size), [4, 4], size)


@pytest.mark.parametrize("fanouts", FANOUTS, ids=str)
@pytest.mark.parametrize("replace", [False, True], ids=["subset", "replace"])
@pytest.mark.parametrize("revisit", [False, True], ids=["once", "revisit"])
def test_the_estimates_are_upper_bounds(fanouts, replace, revisit):
    tree = np.arange(1, 60_000)  # Every draw finds a new node; in EDGES, the hub is the worst seed.
    for edges, seeds in ((tree // 40, tree), range(1, 6)), (EDGES, [0] * 5):
        memory, options = ep.Reservation("cpu"), {"replace": replace, "revisit": revisit}
        graph = ep.GraphTable.from_edges(*edges, memory=memory)
        sampler = ep.NeighborSampler(graph, fanouts, batch_size=5, **options)
        batch = sampler.sample(seeds, random_seed=0)
        held = memory.report().owners["NeighborSampler 1 batches"]
        assert batch.nodes.nbytes + batch.indices.nbytes + batch.edge_index.nbytes <= held <= sampler.max_batch_bytes
        counts = {"num_nodes": graph.num_nodes, "num_edges": graph.num_edges}
        estimate = ep.NeighborSampler.estimate_nbytes(fanouts, 5, **counts, **options)
        assert memory.peak - graph.nbytes <= estimate <= ep.NeighborSampler.estimate_nbytes(fanouts, 5, **options)


@pytest.mark.parametrize("num_nodes", [60, 400, 3300, 4000, 4500, 4650, 4700])
@pytest.mark.parametrize("fanouts", [[10], [11], [2, 4]])
def test_a_smaller_batch_fits_the_workspace_and_the_estimates(num_nodes, fanouts):
    # These sizes lie around those at which the map of positions changes from direct to hashed.
    memory, src = ep.Reservation("cpu"), np.repeat(np.arange(num_nodes), 10)
    graph = ep.GraphTable.from_edges(src, np.arange(len(src)) % num_nodes, num_nodes=num_nodes, memory=memory)
    for batch_size in 2, 100:
        sampler = ep.NeighborSampler(graph, fanouts, batch_size=batch_size)
        before = memory.used
        for size in range(1, batch_size + 1):
            sampler.sample(np.arange(size) % num_nodes, random_seed=0)
        assert memory.peak <= before + sampler.max_batch_bytes
        for counts in {}, {"num_nodes": num_nodes, "num_edges": len(src)}:
            assert memory.peak - graph.nbytes <= ep.NeighborSampler.estimate_nbytes(fanouts, batch_size, **counts)
        del sampler


def test_a_workspace_is_taken_at_once_only_with_a_batch_size(memory):
    graph = ep.GraphTable.from_edges(*EDGES, memory=memory)
    assert ep.NeighborSampler(graph, [5, 5]).max_batch_bytes is None
    sampler = ep.NeighborSampler(graph, [5, 5], batch_size=64)
    before = memory.used
    assert before - graph.nbytes == memory.report().owners["NeighborSampler 2 workspace"] > 0
    sampler.sample(range(64))
    assert memory.used == before
    assert memory.peak <= before + sampler.max_batch_bytes + 64 * 8
    del sampler
    assert memory.used == graph.nbytes


@pytest.mark.parametrize(
    ("fanouts", "options", "message"),
    [
        ([5, -2], {}, r"fanouts\[1\] must be at least -1, not -2"),
        ([2.5], {}, r"fanouts\[0\] must be an integer, not 2.5"),
        (5, {}, "fanouts must be a list"),
        ("15,10", {}, "fanouts must be a list"),
        ([2**31], {"replace": True}, f"at most {2**31 - 1}, not {2**31}"),
        ([5], {"batch_size": 0}, "batch_size must be at least 1, not 0"),
        ([5], {"index_dtype": "uint8"}, "index_dtype must be 'int64' or 'int32', not 'uint8'"),
        ([5], {"missing": "skip"}, "not 'skip'"),
        ([5], {"revisit": "false"}, "revisit must be True or False"),
        ([5], {"device": "cuda:3"}, "device is 'cuda:3', but the reservation is on cpu"),
    ],
)
def test_bad_samplers_are_refused(fanouts, options, message):
    graph = ep.GraphTable.from_edges([0], [1], memory=ep.Reservation("cpu"))
    with pytest.raises(ep.InputError, match=message):
        ep.NeighborSampler(graph, fanouts, **options)


def test_bad_calls_are_refused(memory):
    graph = ep.GraphTable.from_edges([0], [1], memory=memory)
    sampler = ep.NeighborSampler(graph, [2**31 - 1], replace=True)
    with pytest.raises(ep.OutOfMemoryError, match=r"at least 6442450944 seeds and edges, which need 96\.00 GiB"):
        sampler.sample([0, 0, 0])
    with pytest.raises(ep.InputError, match=r"random_seed must be an integer, not 0\.5"):
        sampler.sample([1], random_seed=0.5)
    with pytest.raises(ep.InputError, match="stream"):
        sampler.sample([1], stream="main")
    assert memory.used == graph.nbytes
    assert sampler.sample([1]).edges_per_hop == [0]


def test_a_batch_whose_worst_case_does_not_fit_is_counted_first(device):
    memory = ep.Reservation(device, limit="4MiB")
    graph = ep.GraphTable.from_edges(*EDGES, num_nodes=400, memory=memory)
    batch = ep.NeighborSampler(graph, [20, 20, 20], revisit=True, disjoint=True).sample([300] * 20, random_seed=1)
    assert contents(batch) == Oracle(*EDGES, num_nodes=400).sample([300] * 20, [20] * 3, 1, revisit=True, disjoint=True)


def test_a_refused_batch_spills_nothing(device):
    memory = ep.Reservation(device, limit="8MiB", spill="host")
    graph = ep.GraphTable.from_edges(*EDGES, memory=memory)
    with pytest.raises(ep.OutOfMemoryError, match="batches needs"):
        ep.NeighborSampler(graph, [330_000], replace=True).sample([0])
    assert memory.used == graph.nbytes
