"""What each process of test_distributed.py does. It writes each check's outcome to the folder that it is given."""

import contextlib
import gc
import io
import json
import os
import pickle
import re
import runpy
import signal
import sys
import threading
import time
import traceback
import warnings
from datetime import timedelta
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, as the optimizer would, it keeps the group and its threads alive.
from torch_geometric.sampler import NegativeSampling

import edgepack as ep
from edgepack.integrations import distributed, pyg
from edgepack.integrations.torch import Loader
from support import shop
from support.frameworks import EXAMPLES
from support.partition import as_bytes

folder = Path(sys.argv[1])
warnings.simplefilter("error", ep.EdgepackWarning)
dist.init_process_group("gloo", timeout=timedelta(seconds=120))
rank, memory = dist.get_rank(), ep.Reservation("cpu")
groups = {size: dist.new_group(range(4 - size, 4)) for size in (1, 2)} | {4: None}
impatient, never_joined = (dist.new_group(timeout=timedelta(seconds=3)) for _ in range(2))
dist.set_debug_level(dist.DebugLevel.DETAIL)  # A group that is made now is wrapped in checks.
groups[3] = dist.new_group(range(1, 4))
dist.set_debug_level(dist.DebugLevel.OFF)
whole, typed = ep.load(folder / "graph", memory), ep.load(folder / "shop", memory)
whole_x, whole_e = (ep.load(folder / name, graph=whole) for name in "xe")
with mock.patch.dict(os.environ, TORCHELASTIC_RESTART_COUNT=str(rank)):  # Each machine counts its own restarts.
    graph = distributed.load(folder / "graph", memory=memory)
x, e = distributed.load(folder / "x", graph=graph, cache="2KiB"), distributed.load(folder / "e", graph=graph)
own_seeds = whole.keys().numpy()[rank * 50 :][: [37, 0, 8, 16][rank]]
checks = []


def check(function):
    checks.append(function)


def plain(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, value.tolist()
    if hasattr(value, "to_dict") or hasattr(value, "__dict__"):
        return plain(value.to_dict() if hasattr(value, "to_dict") else vars(value))
    return {key: plain(each) for key, each in value.items()} if isinstance(value, dict) else value


@check
def same_bytes_on_one_to_four_ranks():
    edges = whole.edges()
    links, times = (edges.src.numpy()[rank::400], edges.dst.numpy()[rank::400]), np.arange(len(own_seeds)) * 2
    for size, group in groups.items():
        for device in ("cpu", "cuda:0") if rank >= 4 - size else ():
            part = distributed.load(folder / "x+graph", group=group, memory=ep.Reservation(device))
            assert (part.partition.rank, part.partition.ranks) == (rank - 4 + size, size)
            found = []
            for samplers, features in (distributed, part), (ep, whole_x):
                table, hidden = features.graph, {"negatives": ep.Negatives(2, true=True), "exclude_seed_edges": True}
                batches = [
                    samplers.NeighborSampler(table, [4, 3], method="labor").sample(own_seeds, random_seed=rank),
                    samplers.NeighborSampler(table, [4, 3], temporal="uniform", weighted=True).sample(
                        own_seeds, seed_times=times, random_seed=rank
                    ),
                    samplers.LinkSampler(table, [-1], **hidden).sample(*links, random_seed=rank),
                ]
                walks = samplers.RandomWalker(table, 3, q=2).walk(own_seeds, random_seed=rank)
                found.append(list(map(as_bytes, [*batches, *map(features.gather, batches), walks])))
            assert found[0] == found[1]


def loaders(seeds, **options):
    """A partitioned one, and the same on whole tables."""
    kinds = (distributed, x, e), (ep, whole_x, whole_e)
    return [
        Loader(samplers.NeighborSampler(a.graph, [3, 2]), seeds, 8, features={"x": a, "e": b}, shuffle=True, **options)
        for samplers, a, b in kinds
    ]


@check
def the_loader_splits_one_set_of_seeds():
    ours, theirs = loaders(whole.keys().numpy()[:66])
    for _ in range(2):
        assert list(map(plain, ours)) == list(map(plain, theirs))


@check
def ranks_have_different_numbers_of_seeds_or_none():
    for options in {"prefetch": False}, {"drop_last": True}:
        ours, theirs = loaders(own_seeds, rank=0, world_size=1, **options)
        found = list(ours)
        assert len(ours) == len(found) == 5 - ("drop_last" in options)
        assert [plain(batch) for batch in found if not batch.is_padding] == list(map(plain, theirs))
        assert {batch.batch_size for batch in found if batch.is_padding} <= {min(len(own_seeds), 1)}


@check
def only_the_features_are_partitioned():
    features = {"x": distributed.load(folder / "x", graph=whole)}
    for batch in Loader(ep.NeighborSampler(whole, [3]), own_seeds, 8, features=features, rank=0, world_size=1):
        assert batch.features["x"].tolist() == whole_x.gather(batch.nodes).tolist()


@check
def resuming_gives_the_same_batches():
    first, second = (loaders(own_seeds, rank=0, world_size=1)[0] for _ in range(2))
    first.set_epoch(3)
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert list(map(plain, second)) == list(map(plain, batches)) != []
    if rank == 2:
        second.set_epoch(9)
    with pytest.raises(ep.InputError, match=r"rank 0 is in starting epoch 4 .* rank 2 is in starting epoch 9"):
        next(iter(second))


@check
def the_next_batch_is_exchanged_during_the_step_and_beside_other_collectives():
    (train, expected), (validation, _) = loaders(None), loaders(own_seeds, rank=0, world_size=1)
    threads, gather = [], x.gather
    x.gather = lambda *arguments, **keywords: (gather(*arguments, **keywords), threads.append(threading.get_ident()))[0]
    for step, (batch, other) in enumerate(zip(train, expected, strict=True)):
        deadline = time.monotonic() + 60
        while step == 0 and len(threads) < 2:  # The second batch comes, although this thread does nothing for it.
            assert time.monotonic() < deadline
            time.sleep(0.001)
        time.sleep(0.002 * ((rank + step) % 4))
        dist.all_reduce(total := torch.tensor([rank + step]))
        assert (int(total), plain(batch)) == (6 + 4 * step, plain(other))
        assert gather(own_seeds).tolist() == whole_x.gather(own_seeds).tolist()
        if step == 3:
            assert len(list(validation)) == 5
    del x.gather
    assert threading.get_ident() not in threads


@check
def a_loaders_error_is_raised_on_all_ranks():
    with pytest.raises(ep.InputError, match="on rank 3: batch_size must be at least 1"):
        Loader(distributed.NeighborSampler(graph, [3]), own_seeds, 3 - rank)
    loader = loaders([*own_seeds.tolist(), *[5] * (rank == 2)], rank=0, world_size=1)[0]
    with pytest.raises(ep.UnknownKeyError, match=r"on rank 2: seeds\[\d\] is 5"):
        list(loader)
    assert len(list(loaders(None)[0])) == 10


def pyg_batches(kind, table, features, **options):
    torch.manual_seed(rank)
    loader = kind((pyg.FeatureStore(table, features), pyg.GraphStore(table)), [3, 2], batch_size=8, **options)
    batches = list(loader)
    assert len(batches) == len(loader)
    return batches


@check
def pygs_loaders():
    keys, edges = torch.from_numpy(own_seeds.view(np.int64)), whole.edges()
    links = torch.from_numpy(np.stack([edges.src, edges.dst]).view(np.int64))[:, rank::97][:, : len(keys)]
    nodes = {"input_nodes": keys, "shuffle": len(keys) > 0}
    for kind, options in [
        (pyg.NeighborLoader, nodes),
        (pyg.NeighborLoader, nodes | {"subgraph_type": "bidirectional", "transform": lambda batch: batch}),
        (pyg.NeighborLoader, nodes | {"time_attr": "edge_time", "input_time": torch.arange(len(keys))}),
        (pyg.LinkNeighborLoader, {"neg_sampling": "binary"}),
        (pyg.LinkNeighborLoader, {"neg_sampling": NegativeSampling("triplet", 2, None, torch.ones(300))}),
        (pyg.LinkNeighborLoader, {"neg_sampling": "binary", "true_negatives": True, "exclude_seed_edges": True}),
        (pyg.LinkNeighborLoader, {"neg_sampling": "triplet", "true_negatives": True, "disjoint": True}),
    ]:
        options = options | ({"edge_label_index": links} if kind is pyg.LinkNeighborLoader else {})
        found = pyg_batches(kind, graph, {"x": x, "edge_attr": e}, **options)
        expected = pyg_batches(kind, whole, {"x": whole_x, "edge_attr": whole_e}, **options)
        assert list(map(plain, found[: len(expected)])) == list(map(plain, expected)), options
        assert len(found) == 5
        for batch in found[len(expected) :]:
            assert (batch.x.shape, batch.edge_index.shape, len(batch.input_id)) == ((0, 5), (2, 0), 0)


@check
def pygs_loaders_with_types_and_a_thread():
    part, users = distributed.load(folder / "shop", memory=memory), torch.arange(len(own_seeds))
    age = {("user", "age"): distributed.load(folder / "age", graph=part)}
    follows = {"edge_label_index": (shop.FOLLOWS, users.repeat(2, 1)), "neg_sampling": "triplet"}
    for kind, options in (pyg.NeighborLoader, {"input_nodes": ("user", users)}), (pyg.LinkNeighborLoader, follows):
        for transform in None, lambda batch: batch:
            batches = pyg_batches(kind, part, age, num_workers=1, shuffle=True, transform=transform, **options)
            assert (
                sorted(torch.cat([each.collect("input_id").popitem()[1] for each in batches]).tolist())
                == users.tolist()
            )
            assert all(batch["user"].age.tolist() == (2 * batch["user"].n_id).tolist() for batch in batches)
    with pytest.raises(ep.InputError, match="subgraph_type='induced' needs a whole table"):
        pyg_batches(pyg.NeighborLoader, graph, {}, subgraph_type="induced")
    with pytest.raises(ep.InputError, match="a walk model of PyG's needs a whole table"):
        pyg.Node2Vec(graph, 4, 3, 2)
    with pytest.raises(ep.InputError, match="Pickling is not available"):
        pickle.dumps(pyg.GraphStore(graph))


@check
def a_label_means_the_same_on_every_rank():
    """Only rank 0 has the label 0, and rank 1 has no link."""
    keys = torch.from_numpy(own_seeds[:8])
    labels = torch.full((len(keys),), float(rank))
    options = {"edge_label_index": keys.repeat(2, 1), "edge_label": labels, "neg_sampling": "binary"}
    (batch,) = pyg_batches(pyg.LinkNeighborLoader, graph, {}, **options)
    assert batch.edge_label.tolist() == [rank + 1] * len(keys) + [0] * len(keys)


@check
def a_table_of_twice_the_limit_trains_to_the_loss_of_the_whole_table():
    example = runpy.run_path(EXAMPLES / "train_partitioned.py")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for is_whole in False, True:
            example["train"](folder / "example", is_whole)
    if rank == 0:
        (_, peak, loss), (tables, _, expected) = np.reshape(re.findall(r"\d+\.\d+", printed.getvalue()), (2, 3)).astype(
            float
        )
        limit = int(example["LIMIT"].removesuffix("MiB"))
        assert (tables > 2 * limit, peak < limit) == (True, True)
        assert loss == expected < 0.5


@check
def a_rank_that_never_calls_or_is_killed_ends_the_others():
    waiting = distributed.load(folder / "graph", group=impatient, memory=memory)
    if rank != 3:
        with pytest.raises(ep.DeviceError, match="lost contact with another in degree"):
            waiting.degree([])
        with pytest.raises(ep.DeviceError, match="lost contact with another while the ranks were connecting"):
            distributed.load(folder / "graph", group=never_joined)
    dist.barrier()
    if rank == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    with pytest.raises(ep.DeviceError, match="lost contact with another in gathering"):
        x.gather(own_seeds)


outcomes = {}
for function in checks:
    try:
        function()
    except BaseException:
        outcomes[function.__name__] = traceback.format_exc()
        break  # The ranks may be out of step.
    else:
        outcomes[function.__name__] = "passed"
    finally:
        (folder / f"{rank}.json").write_text(json.dumps(outcomes))
groups = impatient = never_joined = None
gc.collect()
dist.destroy_process_group()
