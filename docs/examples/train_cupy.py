"""GraphSAGE in CuPy, with the gradient written out. One reservation holds the tables and CuPy's arrays."""

from types import SimpleNamespace

import cupy as cp
import numpy as np

import edgepack as ep
from edgepack.integrations.cupy import Loader, use_reservation

memory = ep.Reservation("cuda", limit="256MiB")
use_reservation(memory)

# Edges stay within a class, so a node's neighbours tell what its own noisy features cannot.
rng, labels = np.random.default_rng(0), np.arange(2000) % 4
src = rng.integers(2000, size=20_000)
dst = (src + 4 * rng.integers(500, size=len(src))) % 2000
graph = ep.GraphTable.from_edges(src, dst, direction="both", num_nodes=2000, memory=memory)
x = (np.eye(4)[labels] + rng.normal(size=(2000, 4))).astype(np.float32)
features = {"x": ep.FeatureTable(graph, x), "y": ep.FeatureTable(graph, labels)}
sampler = ep.NeighborSampler(graph, [15], batch_size=64)


def inputs(batch: SimpleNamespace) -> tuple[cp.ndarray, cp.ndarray]:
    x, seeds = batch.features["x"], batch.batch_size
    sums = cp.zeros_like(x[:seeds])
    cp.add.at(sums, batch.center, x[batch.neighbor])
    counts = cp.maximum(cp.bincount(batch.center, minlength=seeds), 1)
    return cp.hstack([x[:seeds], sums / counts[:, None]]), batch.features["y"][:seeds]


weights = cp.zeros((8, 4))
loader = Loader(sampler, range(1500), features=features, shuffle=True)
for _ in range(3):
    for h, y in map(inputs, loader):
        odds = cp.exp(h @ weights)
        weights -= 0.5 * h.T @ (odds / odds.sum(axis=1, keepdims=True) - cp.eye(4)[y]) / len(y)
[(h, y)] = map(inputs, Loader(sampler, range(1500, 2000), 500, features=features))
print(memory.report())
print(f"accuracy {float(((h @ weights).argmax(axis=1) == y).mean()):.2f}")
