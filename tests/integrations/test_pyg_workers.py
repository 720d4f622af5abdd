"""With the table on a GPU, `num_workers` starts one thread and no process."""

import multiprocessing
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import edgepack as ep
from support.pyg import BUYS, fields, plain_data, pyg, torch, typed_data

# What PyG's examples pass. There are more workers than any machine has cores.
WORKERS = {"num_workers": 1000, "persistent_workers": True, "prefetch_factor": 4}


def stores():
    data = plain_data()
    graph = ep.GraphTable.from_edges(*data.edge_index, num_nodes=24, direction="in")
    return pyg.FeatureStore(graph, {"x": data.x}), pyg.GraphStore(graph)


def loader_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("edgepack-loader")]


@pytest.mark.parametrize("per_worker", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda **options: pyg.NeighborLoader(plain_data(), [-1, -1], batch_size=5, **options),
        lambda **options: pyg.NeighborLoader(stores(), [-1], batch_size=5, drop_last=True, **options),
        lambda **options: pyg.LinkNeighborLoader(typed_data(), [-1], BUYS, batch_size=9, **options),
    ],
    ids=["data", "stores", "links"],
)
def test_the_batches_are_those_of_a_loader_without_workers(make, per_worker):
    batches = []
    for batch in make(filter_per_worker=per_worker, **WORKERS):
        assert (len(loader_threads()), multiprocessing.active_children()) == (1, [])
        batches.append(fields(batch))
    assert batches == list(map(fields, make()))
    assert loader_threads() == []


def test_an_epoch_follows_the_seed_while_the_loop_draws_too():
    def noisy(batch):
        batch.noise = torch.rand(1)
        return batch

    options = {"neg_sampling": "binary", "batch_size": 7, "shuffle": True, "transform": noisy}
    loader = pyg.LinkNeighborLoader(plain_data(), [2, 2], **options, **WORKERS)

    def epoch(seed):
        torch.manual_seed(seed)
        return [(fields(batch), torch.rand(1).item()) for batch in loader]

    first = epoch(0)
    assert first == epoch(0) != epoch(1)
    assert sorted(link for batch in loader for link in batch.input_id.tolist()) == list(range(70))


def test_the_next_batch_is_sampled_while_this_one_is_used(monkeypatch):
    loader, sampled = pyg.NeighborLoader(plain_data(), [2], batch_size=5, num_workers=2), threading.Semaphore(0)
    sample = loader.node_sampler.sample_from_nodes
    monkeypatch.setattr(loader.node_sampler, "sample_from_nodes", lambda seeds: (sample(seeds), sampled.release())[0])
    batches = iter(loader)
    next(batches)
    assert [sampled.acquire(timeout=120) for _ in range(2)] == [True, True]
    batches.close()
    assert not sampled.acquire(blocking=False)


def test_the_thread_takes_the_loops_stream_and_stays_off_other_gpus(stand_in, monkeypatch):
    """PyTorch cannot use the stand-in, so this models `set_stream`, which also makes the stream's GPU current."""
    loader = pyg.NeighborLoader(plain_data(), [2], batch_size=12, num_workers=2, memory=ep.Reservation("cuda:1"))
    chosen = []
    monkeypatch.setattr(loader, "_sample", lambda seeds: chosen[-1])
    monkeypatch.setattr(loader, "filter_fn", lambda out: out)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device=None: SimpleNamespace(device=device or "cuda:0"))
    monkeypatch.setattr(torch.cuda, "set_stream", lambda stream: chosen.append(stream.device))
    assert (list(loader), set(chosen)) == (["cuda:1"] * 2, {"cuda:1"})


def test_an_error_comes_in_its_turn_and_leaving_a_loop_leaks_nothing(monkeypatch):
    memory = ep.Reservation("cuda:0")
    loader = pyg.NeighborLoader(plain_data(), [2], batch_size=5, num_workers=2, memory=memory)
    used, sample, seen = memory.used, loader.node_sampler.sample_from_nodes, []
    next(iter(loader))
    assert (memory.used, loader_threads()) == (used, [])
    monkeypatch.setattr(loader.node_sampler, "sample_from_nodes", lambda s: 1 / 0 if 10 in s.node else sample(s))
    with pytest.raises(ZeroDivisionError):
        seen.extend(batch.input_id[0].item() for batch in loader)
    assert (seen, loader_threads()) == ([0, 5], [])
