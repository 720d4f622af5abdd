"""What all plain loaders share, on every device. NumPy and bare DLPack consumers read the batches."""

import dataclasses
import gc
import itertools
import json
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from edgepack.integrations._loader import BaseLoader
from support import gpu, shop
from support.oracle import skewed_edges

KEYS = np.arange(50) * 2**40 + 7


@pytest.fixture
def loader(device):
    """The class, with a real side stream."""

    class Loader(BaseLoader):
        def _side_stream(self, ordinal):
            return side

        def _tensor(self, array):
            return np.array(array)

    if device == "cpu":
        yield Loader
    else:
        with gpu.context(), gpu.Stream() as side:
            yield Loader
            gc.collect()


@pytest.fixture
def sampler(memory):
    src, dst = skewed_edges(0, 50, 400)
    graph = ep.GraphTable.from_edges(KEYS[src], KEYS[dst], nodes=KEYS, edge_ids=True, memory=memory)
    return ep.NeighborSampler(graph, [3, 2], batch_size=8)


def contents(batches):
    return [(batch.nodes.tolist(), batch.edge_index.tolist()) for batch in batches]


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("edgepack-loader")]


def test_a_reverse_relation_gets_the_rows_of_its_original(loader, memory):
    graph = shop.build(memory)
    links = list(zip(*(ends.tolist() for ends in shop.EDGES[shop.BUYS]), strict=True))
    features = {
        "link": ep.FeatureTable(graph, np.array(links, np.uint64), edge_type=shop.BUYS),
        "tags": ep.SlotTable(graph, {"user": (np.arange(701), shop.EDGES[shop.BUYS][0])}, edge_type=shop.BUYS),
        "since": ep.FeatureTable(graph, np.arange(300), edge_type=shop.FOLLOWS),
    }
    sampler = ep.NeighborSampler(graph, [3, 3])
    (batch,) = loader(sampler, {"user": range(8)}, 8, features=features)
    for name, rows in (shop.BUYS, batch.features), (shop.BOUGHT, batch.reverse_features):
        users, items = batch.edge_index[name][:: -1 if name == shop.BUYS else 1]
        users, items = batch.nodes["user"][users].tolist(), batch.nodes["item"][items].tolist()
        assert list(map(tuple, rows["link"].tolist())) == list(zip(users, items, strict=True)) != []
        assert rows["tags"][1].tolist() == users
    assert list(batch.reverse_features) == ["link", "tags"]
    (batch,) = loader(sampler, {"user": range(8)}, 8, features={"since": features["since"]})
    assert not hasattr(batch, "reverse_features")


def test_a_mask_over_negative_keys_warns(loader, memory):
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges([-5, 3], [3, 7], memory=memory), [0], batch_size=3)
    with pytest.warns(ep.EdgepackWarning, match="seeds is taken in index order.* the keys themselves as seeds"):
        (batch,) = loader(sampler, [True, False, False])
    assert batch.nodes.tolist() == [3]
    assert [batch.nodes.tolist() for seeds in ([-5], None) for batch in loader(sampler, seeds)] == [[-5], [3, 7, -5]]


@pytest.mark.parametrize("column", [pa.array, pd.Series])
def test_a_mask_may_be_a_column(loader, memory, column):
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges([5, 3], [3, 7], memory=memory), [0], batch_size=3)
    assert [batch.nodes.tolist() for batch in loader(sampler, column([True, False, True]))] == [[3, 7]]


def test_seed_times_may_come_from_pandas(loader, memory):
    times = pd.Series(pd.date_range("2024-01-01", periods=3, freq="h", tz="Asia/Tokyo"))
    graph = ep.GraphTable.from_edges([0, 0, 0], [1, 2, 3], times=times.dt.tz_convert("UTC"), memory=memory)
    batches = loader(ep.NeighborSampler(graph, [-1], temporal="uniform"), [0, 0, 0], 1, seed_times=times[::-1])
    assert [batch.edges_per_hop for batch in batches] == [[3], [2], [1]]


@pytest.mark.parametrize("prefetch", [True, False])
def test_a_batch_is_the_samplers_with_its_features(loader, sampler, prefetch):
    graph = sampler.graph
    features = {
        "x": ep.FeatureTable(graph, -KEYS, keys=KEYS),
        "w": ep.FeatureTable(graph, np.arange(400) * 2, edge_type=True),
        "slots": ep.SlotTable(graph, {"a": (np.arange(51), np.arange(50))}),
    }
    batches = list(loader(sampler, KEYS[:20], features=features, random_seed=5, prefetch=prefetch))
    assert [batch.input_id.tolist() for batch in batches] == [[*range(8)], [*range(8, 16)], [*range(16, 20)]]
    for step, batch in enumerate(batches):
        assert contents([batch]) == contents([sampler.sample(KEYS[batch.input_id], random_seed=(5, 0, step, 0))])
        assert batch.batch_size == batch.nodes_per_hop[0]
        assert batch.features["x"].tolist() == (-batch.nodes).tolist()
        assert batch.features["w"].tolist() == (2 * batch.edge_ids).tolist()
        assert batch.features["slots"][1].tolist() == (batch.nodes >> 40).tolist()


def test_typed_seeds_keep_their_types_and_times(loader, memory):
    sampler = ep.NeighborSampler(shop.build(memory), [3], temporal="uniform")
    seeds = {"item": shop.KEYS["item"][:7], "user": np.arange(60) < 9}
    times = {"item": np.arange(7) * 5.5, "user": np.arange(9) * 4}
    taken = []
    for batch in loader(sampler, seeds, 5, seed_times=times, shuffle=True):
        ids = batch.input_id
        keys, when = ({kind: given[kind][ids[kind]] for kind in ids} for given in (shop.KEYS, times))
        expected = sampler.sample(keys, seed_times=when, random_seed=batch.random_seed)
        assert all(batch.nodes[kind].tolist() == expected.nodes[kind].tolist() for kind in shop.KEYS)
        taken += [(kind, row) for kind in ids for row in ids[kind].tolist()]
    assert sorted(taken) == [("item", row) for row in range(7)] + [("user", row) for row in range(9)]


def test_links_keep_their_ends_together(loader, sampler):
    links = ep.LinkSampler(sampler.graph, [2], negatives=ep.Negatives(2, "triplet"))
    batches = list(loader(links, np.stack([KEYS[:9], KEYS[9:18]]), 4, shuffle=True))
    assert [batch.neg_index.shape for batch in batches] == [(4, 2), (4, 2), (1, 2)]
    for batch in batches:
        assert batch.nodes[batch.src_index].tolist() == KEYS[batch.input_id].tolist()
        assert batch.nodes[batch.dst_index].tolist() == KEYS[9 + batch.input_id].tolist()


def test_walks_start_from_every_node_and_bring_their_pairs(loader, memory):
    walker = ep.RandomWalker(ep.GraphTable.from_edges([10, 20, 30], [20, 30, 10], memory=memory), 1)
    first, second = loader(walker, None, 2, pairs={"window": 1, "negatives": 3})
    assert (first.nodes.tolist(), second.nodes.tolist()) == ([[10, 20], [20, 30]], [[30, 10]])
    assert (second.pairs.center.tolist(), second.pairs.context.tolist()) == ([2, 0], [0, 2])
    assert second.pairs.negatives.shape == (2, 3)


def test_a_mask_needs_no_room_for_every_key(loader, device):
    with ep.Reservation(device, limit="6MiB") as memory:
        graph = ep.GraphTable.from_edges([0], [1], num_nodes=600_000, memory=memory)
        [batch] = loader(ep.NeighborSampler(graph, [0]), np.arange(600_000) % 250_000 == 7, 3)
    assert batch.nodes.tolist() == [7, 250_007, 500_007]


def test_each_loop_is_a_new_epoch_that_set_epoch_repeats(loader, sampler):
    epochs = loader(sampler, KEYS, shuffle=True)
    first, second = list(epochs), list(epochs)
    orders = [np.concatenate([batch.input_id for batch in epoch]).tolist() for epoch in (first, second)]
    assert orders[0] != orders[1]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(50)) != orders[0]
    assert epochs.epoch == 1
    for epoch, expected in (1, second), (0, first):
        epochs.set_epoch(epoch)
        assert contents(epochs) == contents(expected)
    assert contents(loader(sampler, KEYS, shuffle=True, random_seed=1)) != contents(first)


@pytest.mark.parametrize("device", ["cpu"])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_take_equal_steps_and_each_seed_once(loader, sampler, drop_last):
    for count, size, ranks in itertools.product([0, 1, 2, 6, 7, 12, 13], [1, 3], [1, 2, 4]):
        how = {"shuffle": True, "drop_last": drop_last, "world_size": ranks, "prefetch": False}
        loaders = [loader(sampler, KEYS[:count], size, rank=rank, **how) for rank in range(ranks)]
        epochs = [list(each) for each in loaders]
        steps = count // (size * ranks) if drop_last else -(-count // (size * ranks))
        assert {*map(len, loaders), *map(len, epochs)} == {steps}
        batches = [batch for epoch in epochs for batch in epoch]
        assert all((size if drop_last else 1) <= batch.batch_size <= size for batch in batches)
        taken = [key for batch in batches if not batch.is_padding for key in batch.nodes[: batch.batch_size]]
        assert len(set(taken)) == len(taken) == (steps * size * ranks if drop_last else count)


@pytest.mark.parametrize("taken", [0, 1, 3])
@pytest.mark.parametrize("sets_epoch", [True, False])
def test_a_restored_loader_goes_on_with_the_same_batches(loader, sampler, taken, sets_epoch):
    def make(rank):
        return loader(sampler, KEYS[:45], shuffle=True, rank=rank, world_size=2)

    whole, saved, restored = make(1), make(0), make(1)
    for each in whole, saved:
        each.set_epoch(4)
    expected = contents(whole)[taken:] + contents(whole)
    assert len(list(itertools.islice(saved, taken))) == taken
    restored.load_state_dict(json.loads(json.dumps(saved.state_dict())))
    found = []
    for epoch in range(restored.epoch, 6) if sets_epoch else range(1 if taken == 3 else 2):
        if sets_epoch:
            restored.set_epoch(epoch)
        found += contents(restored)
    assert found == expected


@pytest.mark.parametrize("device", ["cpu"])
def test_a_saved_state_opens_in_every_release(loader, sampler):
    state = {"epoch": 2, "step": 1, "num_seeds": 5, "batch_size": 2, "shuffle": True, "drop_last": False}
    restored = loader(sampler, KEYS[:5], 2, shuffle=True)
    restored.load_state_dict(state | {"random_seed": 0, "world_size": 1, "checksum": 2249035701})
    assert [batch.input_id.tolist() for batch in restored] == [[4, 3], [0]]


@pytest.mark.parametrize("device", ["cpu"])
def test_a_state_of_another_loader_is_refused(loader, sampler):
    state = loader(sampler, KEYS).state_dict()
    for other, words in [
        (loader(sampler, KEYS[::-1]), "other seeds"),
        (loader(sampler, KEYS, 4), "batch_size=8, not 4"),
        (loader(sampler, KEYS, rank=0, world_size=2), "world_size=1, not 2"),
    ]:
        with pytest.raises(ep.InputError, match=words):
            other.load_state_dict(state)
    for broken, words in [({"epoch": 1}, "no 'step'"), (state | {"step": 8}, "at most 7"), (None, "state_dict")]:
        with pytest.raises(ep.InputError, match=words):
            loader(sampler, KEYS).load_state_dict(broken)


def test_the_next_batch_is_prepared_while_this_one_is_held(loader, sampler):
    ready = [threading.Event() for _ in range(7)]

    class Watched(loader):
        def _prepare(self, order, epoch, step):
            fields = super()._prepare(order, epoch, step)
            ready[step].set()
            return fields

    for step, _ in zip(range(5), Watched(sampler, KEYS), strict=False):
        assert ready[step + 1].wait(60)
        assert not ready[step + 2].is_set()


def test_leaving_a_loop_leaks_no_thread_and_no_memory(loader, sampler, memory):
    batches, failing = loader(sampler, KEYS), loader(sampler, [*KEYS[:9], 1, *KEYS])

    def leave():
        for _ in batches:
            assert workers()
            return

    def fail():
        for _ in batches:
            raise ZeroDivisionError

    before = memory.used
    gc.disable()
    try:
        leave()
        assert (workers(), memory.used) == ([], before)
        with pytest.raises(ZeroDivisionError) as held:
            fail()
        assert (workers(), memory.used) == ([], before)
        steps = iter(failing)
        assert next(steps).batch_size == 8
        with pytest.raises(ep.UnknownKeyError) as held:
            next(steps)
        assert (held.value.key, failing.state_dict()["step"], workers(), memory.used) == (1, 1, [], before)
    finally:
        gc.enable()


@pytest.mark.parametrize("device", ["cuda:0"])
def test_the_training_stream_is_never_waited_for_and_never_overwritten(loader, sampler, request):
    """The model reads each batch late, after the loop has dropped it and prepared others."""
    expected = [batch.nodes[:2].tolist() for batch in loader(sampler, KEYS)]
    with gpu.Stream() as training, gpu.Tensor(np.zeros((7, 2), np.int64)) as seen:

        class Training(loader):
            def _tensor(self, array):
                if isinstance(array, ep.Array):
                    taken.append(array := gpu.consume(array, training.handle))
                return array

        taken = []
        training.delay()
        with gpu.marker(training) as started:
            for step, batch in enumerate(Training(sampler, KEYS)):
                training.copy(seen.address + 16 * step, batch.nodes.data, 16)
                while taken:
                    gpu.delete(taken.pop())
            if request.config.getoption("--driver") == "stand-in":  # Where nothing runs until it is waited for.
                assert not gpu.has_passed(started)
        gpu.ok(cu.cuCtxSynchronize())
        assert seen.numpy().tolist() == expected


@pytest.mark.parametrize("device", ["cpu"])
def test_bad_input_is_refused_when_the_loader_is_made(loader, sampler, memory):
    graph, typed = sampler.graph, ep.NeighborSampler(shop.build(memory), [1], batch_size=4)
    walker, links = ep.RandomWalker(graph, 2), ep.LinkSampler(graph, [1], batch_size=2)
    temporal = ep.NeighborSampler(typed.graph, [1], batch_size=4, temporal="last")
    x = ep.FeatureTable(graph, KEYS)
    for arguments, keywords, words in [
        ((graph,), {}, "must be a NeighborSampler"),
        ((sampler,), {"num_workers": 2}, "num_workers is 2.*Leave it at 0"),
        ((sampler, np.ones(49, bool)), {}, r"mask of shape \(49,\), but there are 50 nodes"),
        ((sampler, [True, False]), {}, "mask of shape"),
        ((sampler, [0.5]), {}, "integer"),
        ((sampler, KEYS, 0), {}, "batch_size must be at least 1"),
        ((sampler,), {"rank": 1}, "both rank and world_size"),
        ((sampler,), {"rank": 2, "world_size": 2}, "rank must be at most 1"),
        ((sampler,), {"features": x}, "must be a mapping"),
        ((sampler,), {"features": {"x": KEYS}}, "make it ep.FeatureTable"),
        ((sampler,), {"seed_times": KEYS}, "needs temporal="),
        ((sampler,), {"pairs": {"window": 1}}, "RandomWalker"),
        ((typed, {"shop": [1]}), {}, "unknown node type 'shop'; the graph has"),
        ((typed, [1]), {}, "say which node type"),
        ((typed, {}), {}, "no node type"),
        ((typed, {"user": None}), {"features": {"x": x}}, "another graph"),
        ((temporal, {"user": [1]}), {}, "needs seed_times"),
        ((temporal, {"user": [1]}), {"seed_times": {"user": [1, 2]}}, "2 entries for 1 seeds"),
        ((temporal, {"user": [1]}), {"seed_times": {"item": [1]}}, "seed_times has 'item'"),
        ((links, KEYS), {}, r"a pair, \(src, dst\)"),
        ((links, (KEYS, KEYS[1:])), {}, "src has 50 entries, but dst has 49"),
        ((walker,), {}, "give the loader a batch_size"),
        ((walker, KEYS, 2), {"features": {"x": x}}, "not for walks"),
        ((walker, KEYS, 2), {"pairs": {"size": 2}}, "any of window"),
        ((walker, KEYS, 2), {"pairs": {"window": 0}}, "window must be at least 1"),
    ]:
        with pytest.raises(ep.InputError, match=words):
            loader(*arguments, **keywords)


@dataclasses.dataclass
class Degrees:
    degrees: object
    random_seed: tuple


class OwnSampler:
    """It has the members that the manual lists, and nothing of edgepack's samplers."""

    temporal = None

    def __init__(self, graph):
        self.graph, self.device = graph, graph.memory.devices[0]

    def sample(self, seeds, *, random_seed, stream):
        return Degrees(self.graph.degree(seeds, stream=stream), random_seed)


class OwnLinkSampler(OwnSampler):
    edge_type = None

    def sample(self, src, dst, *, random_seed, stream):
        return super().sample(dst, random_seed=random_seed, stream=stream)


class OwnWalker(OwnSampler):
    start_type, walk = None, OwnSampler.sample


@pytest.mark.parametrize(
    ("kind", "seeds"), [(OwnSampler, None), (OwnLinkSampler, ([3, 3, 3], [1, 2, 3])), (OwnWalker, [1, 2, 3])]
)
def test_a_loader_takes_any_sampler_that_follows_the_protocol(loader, memory, kind, seeds):
    graph = ep.GraphTable.from_edges([1, 1, 2], [2, 3, 3], memory=memory)
    batches = [(batch.degrees.tolist(), batch.random_seed) for batch in loader(kind(graph), seeds, 2, random_seed=7)]
    assert batches == [([2, 1], (7, 0, 0, 0)), ([0], (7, 0, 1, 0))]
