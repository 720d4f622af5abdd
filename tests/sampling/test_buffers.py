"""sample_into: fixed shapes, overflow, and replay as a CUDA graph."""

import math

import numpy as np
import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from support import gpu, shop
from support.oracle import contents, skewed_edges

EDGES = skewed_edges(0, 300, 5000)
TIMES = np.arange(5000) % 17


def unpadded(buffers, kinds=None):
    """In the form of `contents`, having checked the padding."""
    found = {}
    for counts, fields in (
        ("nodes_per_hop", ["nodes", "indices", "seed_index"]),
        ("edges_per_hop", ["edge_index", "edge_ids"]),
    ):
        for field in [field for field in [counts, *fields] if getattr(buffers, field) is not None]:
            for kind, array in (getattr(buffers, field) if kinds else {None: getattr(buffers, field)}).items():
                values = array.numpy()
                if field != counts:
                    size = sum(found[counts][kind])
                    assert (values[..., size:] == (0 if field == "nodes" else -1)).all()
                    values = values[..., :size]
                found.setdefault(field, {})[kind] = values.tolist()
    return found if kinds else {field: by_kind[None] for field, by_kind in found.items()}


def build(memory, **options):
    return ep.GraphTable.from_edges(*EDGES, weights=TIMES, times=TIMES, memory=memory, **options)


@pytest.mark.parametrize("options", [{}, {"weighted": True, "revisit": True}, {"temporal": "uniform"}], ids=str)
@pytest.mark.parametrize("fanouts", [[4, 3], [40, 1], [-1]], ids=str)
def test_buffers_hold_the_batch_and_then_padding(memory, options, fanouts):
    sampler = ep.NeighborSampler(
        build(memory, edge_ids=bool(options)), fanouts, batch_size=4, index_dtype="int32", **options
    )
    buffers, used = sampler.buffers(), memory.used
    assert unpadded(buffers)["nodes"] == []
    for seeds in [0, 1, 0, 200], [250], []:
        times = [9] * len(seeds) if "temporal" in options else None
        assert sampler.sample_into(buffers, seeds, random_seed=(3, 4), seed_times=times) is buffers
        buffers.check()
        assert unpadded(buffers) == contents(sampler.sample(seeds, random_seed=(3, 4), seed_times=times))
    assert (buffers.status.tolist(), memory.used) == ([0], used)


def test_typed_buffers(memory):
    sampler = ep.NeighborSampler(shop.build(memory), [3, 2])
    buffers = sampler.buffers(max_nodes={"user": 50, "item": 40, "tag": 0}, max_edges=60)
    found = unpadded(sampler.sample_into(buffers, {"user": [0, 5]}, random_seed=np.array([7])), kinds=True)
    assert found.pop("indices")["tag"] == []
    assert found == contents(sampler.sample({"user": [0, 5]}, random_seed=7))
    with pytest.raises(ep.OutOfMemoryError, match=r"hop 1 of the batch did not fit max_nodes\['item'\]=40"):
        sampler.sample_into(buffers, {"item": shop.KEYS["item"][20:], "user": [0, 1, 2]}, random_seed=0).check()


@pytest.mark.parametrize("options", [{}, {"weighted": True}, {"disjoint": True}], ids=str)
@pytest.mark.parametrize("num_nodes", [300, 10**6])
def test_an_overflow_is_reported_and_keeps_the_hops_that_fit(memory, options, num_nodes):
    graph, seeds = build(memory, num_nodes=num_nodes), [0, 1, 2]
    sampler = ep.NeighborSampler(graph, [3, 40, 2], **options)
    whole = sampler.sample(seeds, random_seed=0)
    nodes, edges = np.cumsum(whole.nodes_per_hop), np.cumsum([0, *whole.edges_per_hop])
    for hops in range(3):
        expected = contents(
            ep.NeighborSampler(graph, [3, 40, 2][:hops] + [0] * (3 - hops), **options).sample(seeds, random_seed=0)
        )
        for name, sizes in (
            ("max_nodes", (nodes[hops + 1] - 1, edges[-1])),
            ("max_edges", (nodes[-1], edges[hops + 1] - 1)),
        ):
            buffers = sampler.sample_into(sampler.buffers(*sizes), seeds, random_seed=0)
            assert (unpadded(buffers), buffers.status.tolist()) == (expected, [buffers.OVERFLOW])
            with pytest.raises(ep.OutOfMemoryError, match=f"hop {hops + 1} of the batch did not fit {name}="):
                buffers.check()
    exact = sampler.sample_into(sampler.buffers(nodes[-1], edges[-1]), seeds, random_seed=0)
    assert (unpadded(exact), exact.status.tolist()) == (contents(whole), [0])


def test_faults_are_left_in_the_status(memory):
    sampler = ep.NeighborSampler(build(memory), [2], temporal="last")
    buffers = sampler.buffers(9, 9)
    with pytest.raises(ep.UnknownKeyError, match=r"seeds\[1\] is -5,"):
        sampler.sample_into(buffers, [0, -5], seed_times=[1, 1]).check()
    assert buffers.status.tolist() == [buffers.UNKNOWN_KEY]
    with pytest.raises(ep.InputError, match=r"seed_times\[0\] is NaN"):
        sampler.sample_into(buffers, [0], seed_times=[math.nan]).check()
    assert buffers.status.tolist() == [buffers.BAD_TIME]
    for call, message in [
        (lambda: sampler.sample_into(buffers, [0] * 10, seed_times=[1] * 10), "10 entries, but max_nodes is 9"),
        (lambda: ep.NeighborSampler(sampler.graph, [2]).sample_into(buffers, [0]), "another sampler"),
        (lambda: sampler.buffers(max_nodes=5), "give max_edges, or give the sampler a batch_size"),
    ]:
        with pytest.raises(ep.InputError, match=message):
            call()


def test_a_reader_on_another_stream_waits_for_the_write():
    sampler = ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda:0")), [1])
    with gpu.context(), gpu.Stream() as writer, gpu.Stream() as reader, gpu.Tensor([0, 0]) as seen:
        buffers = sampler.buffers(2, 1)
        writer.delay()
        tensor = gpu.consume(sampler.sample_into(buffers, [1], stream=writer).nodes, reader.handle)
        reader.copy(seen.address, tensor.data, 16)
        reader.synchronize()
        assert seen.numpy().tolist() == [1, 2]
        gpu.delete(tensor)
        del buffers


def test_it_neither_waits_nor_allocates(stand_in):
    memory = ep.Reservation("cuda:0")
    sampler = ep.NeighborSampler(build(memory), [-1, 2])
    buffers = sampler.buffers(300, 5000)
    with gpu.Tensor([0, 1]) as seeds:
        before, peak = stand_in.calls(), memory.peak
        sampler.sample_into(buffers, seeds)
        assert not [name for name in stand_in.calls() - before if "Synchronize" in name or name.startswith("cuMemC")]
        assert (stand_in.queued() > 0, memory.peak) == (True, peak)


def test_a_captured_call_replays_with_new_seeds_and_a_new_random_seed():
    memory = ep.Reservation("cuda:0")
    sampler = ep.NeighborSampler(build(memory), [4, 3], batch_size=3, weighted=True)
    buffers, values = sampler.buffers(), np.random.default_rng(0).random((sampler.graph.num_nodes, 33), np.float32)
    features = ep.FeatureTable(sampler.graph, values)
    rows = features.gather(buffers)
    with gpu.context(), gpu.Stream() as stream, gpu.Tensor([0, 0, 0]) as seeds, gpu.Tensor([0, 0]) as random_seed:
        gpu.ok(cu.cuStreamBeginCapture(stream.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        with pytest.raises(ep.InputError, match="keep every input on cuda:0"):
            sampler.sample_into(buffers, [0], stream=stream)
        sampler.sample_into(buffers, seeds, random_seed=random_seed, stream=stream)
        features.gather(buffers, out=rows, stream=stream)
        graph = gpu.ok(cu.cuStreamEndCapture(stream.handle))
        replay = gpu.ok(cu.cuGraphInstantiate(graph, 0))
        for step, keys in enumerate([[1, 2, 3], [9, 0, 9], [9, 0, 9]]):
            with gpu.Tensor([*keys, 7, step]) as new:
                stream.copy(seeds.address, new.address, 24)
                stream.copy(random_seed.address, new.address + 24, 16)
                gpu.ok(cu.cuGraphLaunch(replay, stream.handle))
                buffers.check(stream=stream)
            assert unpadded(buffers) == contents(sampler.sample(keys, random_seed=(7, step)))
            indices = buffers.indices.numpy()
            np.testing.assert_array_equal(rows.numpy(), values[indices] * (indices >= 0)[:, None])
        gpu.ok(cu.cuGraphExecDestroy(replay))
        gpu.ok(cu.cuGraphDestroy(graph))


def test_the_status_explains_a_replay_of_an_earlier_capture():
    sampler = ep.NeighborSampler(shop.build(ep.Reservation("cuda:0")), [9])
    buffers = sampler.buffers(60, 2)
    with gpu.context(), gpu.Stream() as stream, gpu.Tensor([0]) as seeds:
        gpu.ok(cu.cuStreamBeginCapture(stream.handle, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
        sampler.sample_into(buffers, {"user": seeds}, stream=stream)
        graph = gpu.ok(cu.cuStreamEndCapture(stream.handle))
        replay = gpu.ok(cu.cuGraphInstantiate(graph, 0))
        sampler.sample_into(buffers, {"tag": [7]}).check()
        gpu.ok(cu.cuGraphLaunch(replay, stream.handle))
        with pytest.raises(ep.OutOfMemoryError, match=r"hop 1 .* max_edges\[\('user', 'buys', 'item'\)\]=2"):
            buffers.check(stream=stream)
        gpu.ok(cu.cuGraphExecDestroy(replay))
        gpu.ok(cu.cuGraphDestroy(graph))


def test_what_an_unfinished_call_used_is_free_once_dropped(memory, device):
    graph = build(memory)
    features = ep.FeatureTable(graph, np.arange(graph.num_nodes), memory=ep.Reservation(device))
    sampler, keys = ep.NeighborSampler(graph, [2]), graph.keys(0, 3)
    buffers = sampler.buffers(9, 9)
    by_batch, by_key = features.gather(buffers), features.gather([5, 5, 5])
    features.gather(sampler.sample_into(buffers, keys), out=by_batch)
    features.gather(keys, out=by_key, missing="empty")
    del buffers, keys
    assert memory.used == graph.nbytes
    assert by_batch.tolist()[:3] == by_key.tolist() == [0, 1, 2]
