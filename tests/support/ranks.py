"""What each rank of test_torchrun.py does. It writes what it saw to a file in the folder that it is given."""

import gc
import json
import os
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, as the optimizer would, it keeps the group and its threads alive.

import edgepack as ep
import fake_driver
from edgepack.integrations.torch import Loader, once_per_machine

folder, example = Path(sys.argv[1]), runpy.run_path(sys.argv[2])
dist.init_process_group("gloo")
rank, memory, seen = dist.get_rank(), ep.Reservation("cpu"), {"loads": 0}


def load():
    seen["loads"] += 1
    x, y = example["build"](memory)
    return {"graph": x.graph, "features": [x, y]}


def failure(load, memory=memory):
    try:
        once_per_machine(load, memory=memory)
    except BaseException as error:
        return f"{type(error).__name__}: {error}"


closed = ep.Reservation("cpu")
closed.close()
seen["failures"] = [
    failure(lambda: open(folder / "absent")),  # noqa: SIM115
    failure(lambda: sys.exit("no data")),
    failure(lambda: np.zeros(3)),
    failure(lambda: ep.GraphTable.from_edges([1], [2], memory=memory), closed if rank else memory),
]
seen["left"] = memory.used

tables = once_per_machine(load, memory=memory)
seen["attached"] = sorted({holding.attached for holding in memory.report().holdings})
seen["used"], seen["shared_loads"] = memory.used, seen["loads"]

torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(example["Sage"](8, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
features = dict(zip("xy", tables["features"], strict=True))
seen["before"], seen["batches"] = model.module.weight.tolist(), []
for batch in Loader(ep.NeighborSampler(tables["graph"], [5]), range(97), 16, features=features, shuffle=True):
    seeds = slice(batch.batch_size)
    logits = model(batch.features["x"], batch.edge_index)
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(logits[seeds], batch.features["y"][seeds]).backward()
    optimizer.step()
    seen["batches"].append([] if batch.is_padding else batch.nodes[seeds].tolist())
seen["after"] = model.module.weight.tolist()


def copies(faults, **options):
    """What each rank gets, on a GPU of its own, and the warnings."""
    own = ep.Reservation(f"cuda:{rank}")
    with fake_driver.load().faults(faults), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            graph = once_per_machine(lambda: ep.GraphTable.from_edges([1], [2], memory=own), memory=own, **options)
        except ep.EdgepackError as error:
            return str(error), []
        assert graph.degree([1]).tolist() == [1]
    return "own" if own.used else "shared", [str(each.message) for each in caught]


if sys.argv[3] == "stand-in":
    seen["copies"] = {
        "peers": copies(""),
        "no peer": copies("no_peer=1>0"),
        "no descriptor": copies("handles_refused=0"),
        "wanted": copies("no_peer=1>0", share=False),
        "required": copies("no_peer=1>0", share=True),
    }


def doubts(seeds, **options):
    """What a loader warns of, with rank 0 making it first."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for turn in range(2):
            if turn == rank:
                Loader(ep.NeighborSampler(tables["graph"], [5]), seeds, 16, **options)
            dist.barrier()
    return [str(warning.message) for warning in caught if warning.category is ep.EdgepackWarning]


seen["doubts"] = {
    "split": doubts(range(rank, 96, 2)),
    "own": doubts(range(rank, 96, 2), rank=0, world_size=1),
    "whole": doubts(range(96), shuffle=True),
    "shuffled apart": doubts(range(96), shuffle=True, random_seed=rank),
    "sampled apart": doubts(range(96), random_seed=rank),
}
if rank == 0:  # It must not wait for the other rank.
    seen["alone"] = len(Loader(ep.NeighborSampler(tables["graph"], [5]), range(64), 16))

os.environ["GROUP_RANK"] = str(rank)  # As if each had its own torchrun, and so its own machine.
seen["edges"] = once_per_machine(load, memory=memory)["graph"].num_edges
(folder / f"{rank}.json").write_text(json.dumps(seen))
# The model holds the group. A thread of the group that is left may free a tensor while Python exits, which aborts.
del model
gc.collect()
dist.destroy_process_group()
