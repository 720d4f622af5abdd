"""GraphSAGE in plain PyTorch, on one process or many: torchrun --nproc-per-node 2 train_torch.py"""

import os

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, as the optimizer would, it keeps the group and its threads alive.

import edgepack as ep
from edgepack.integrations.torch import Loader, once_per_machine

NODES, CLASSES = 2000, 4


def build(memory: ep.Reservation) -> tuple[ep.FeatureTable, ep.FeatureTable]:
    """Edges stay within a class, so a node's neighbours tell what its own noisy features cannot."""
    rng, labels = np.random.default_rng(0), np.arange(NODES) % CLASSES
    src = rng.integers(NODES, size=10 * NODES)
    dst = (src + CLASSES * rng.integers(NODES, size=len(src))) % NODES
    graph = ep.GraphTable.from_edges(src, dst, direction="both", num_nodes=NODES, memory=memory)
    x = np.eye(CLASSES)[labels] + rng.normal(size=(NODES, CLASSES))
    return ep.FeatureTable(graph, x.astype(np.float32)), ep.FeatureTable(graph, labels)


class Sage(torch.nn.Linear):
    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> torch.Tensor:
        neighbor, center = edge_index
        sums = torch.zeros_like(x).index_add(0, center, x[neighbor])
        counts = torch.bincount(center, minlength=len(x)).clamp(min=1)
        return super().forward(torch.cat([x, sums / counts[:, None]], dim=1))


def main() -> None:
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    if device != "cpu":
        torch.cuda.set_device(device)
    if "RANK" in os.environ:
        dist.init_process_group("gloo" if device == "cpu" else "nccl")
    memory = ep.Reservation(device)
    x, y = once_per_machine(lambda: build(memory), memory=memory)
    sampler = ep.NeighborSampler(x.graph, [15], batch_size=64)
    loader = Loader(sampler, range(1500), features={"x": x, "y": y}, shuffle=True)

    torch.manual_seed(0)
    model = Sage(2 * CLASSES, CLASSES).to(device)
    trained = torch.nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    for epoch in range(3):
        loader.set_epoch(epoch)
        for batch in loader:
            logits = trained(batch.features["x"], batch.edge_index)[: batch.batch_size]
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, batch.features["y"][: batch.batch_size]).backward()
            optimizer.step()

    if os.environ.get("RANK", "0") == "0":
        [test] = Loader(sampler, range(1500, NODES), 500, features={"x": x, "y": y}, rank=0, world_size=1)
        right = model(test.features["x"], test.edge_index).argmax(dim=1) == test.features["y"]
        print(f"accuracy {right[:500].float().mean():.2f}")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
