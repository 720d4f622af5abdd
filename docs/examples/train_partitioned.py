"""GraphSAGE on a table that no rank could hold.

python train_partitioned.py save FOLDER
torchrun --nproc-per-node 4 train_partitioned.py train FOLDER
torchrun --nproc-per-node 4 train_partitioned.py train FOLDER --whole    # For comparison, without the limit.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, as the optimizer would, it keeps the group and its threads alive.
from torch_geometric.nn import GraphSAGE

import edgepack as ep
from edgepack.integrations import distributed
from edgepack.integrations.torch import Loader

NODES, CLASSES, WIDTH, LIMIT = 200_000, 4, 64, "28MiB"


def save(folder: Path) -> None:
    """Edges stay within a class, so a node's neighbours tell what its own noisy features cannot."""
    rng, labels = np.random.default_rng(0), np.arange(NODES) % CLASSES
    src = rng.integers(NODES, size=10 * NODES)
    dst = (src + CLASSES * rng.integers(NODES, size=len(src))) % NODES
    graph = ep.GraphTable.from_edges(src, dst, direction="both", num_nodes=NODES, memory=ep.Reservation("cpu"))
    graph.save(folder / "graph.edgepack")
    x = np.eye(CLASSES, WIDTH, dtype=np.float32)[labels] + rng.standard_normal((NODES, WIDTH), np.float32)
    ep.FeatureTable.build(graph, x, to=folder / "x.edgepack")
    ep.FeatureTable.build(graph, labels, to=folder / "y.edgepack")


def train(folder: Path, whole: bool) -> None:
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    if device != "cpu":
        torch.cuda.set_device(device)
    library = ep if whole else distributed  # Both have load and NeighborSampler.
    memory = ep.Reservation(device, limit=None if whole else LIMIT)
    graph = library.load(folder / "graph.edgepack", memory=memory)
    features = {name: library.load(folder / f"{name}.edgepack", graph=graph) for name in "xy"}
    sampler = library.NeighborSampler(graph, [10, 5], batch_size=32)
    loader = Loader(sampler, range(5000), features=features, shuffle=True)

    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(GraphSAGE(WIDTH, 16, 2, CLASSES).to(device))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for batch in loader:
        logits = model(batch.features["x"], batch.edge_index)[: batch.batch_size]
        loss = torch.nn.functional.cross_entropy(logits, batch.features["y"][: batch.batch_size])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    if dist.get_rank() == 0:
        tables = graph.nbytes + sum(table.nbytes for table in features.values())
        print(f"tables {tables / 2**20:.1f} MiB, peak {memory.peak / 2**20:.1f} MiB, last loss {loss.item():.9f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("command", choices=["save", "train"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--whole", action="store_true")
    arguments = parser.parse_args()
    if arguments.command == "save":
        save(arguments.folder)
    else:
        dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
        train(arguments.folder, arguments.whole)
        dist.destroy_process_group()
