"""GraphSAGE in JAX. Every batch has the same shapes, so the step is compiled once."""

import jax
import jax.numpy as jnp
import numpy as np

import edgepack as ep
from edgepack.integrations.jax import Loader

# Edges stay within a class, so a node's neighbours tell what its own noisy features cannot.
rng, labels = np.random.default_rng(0), np.arange(2000, dtype=np.int32) % 4
src = rng.integers(2000, size=20_000)
dst = (src + 4 * rng.integers(500, size=len(src))) % 2000
memory = ep.Reservation("cuda" if jax.default_backend() == "gpu" else "cpu")
graph = ep.GraphTable.from_edges(src, dst, direction="both", num_nodes=2000, memory=memory)
x = (np.eye(4)[labels] + rng.normal(size=(2000, 4))).astype(np.float32)
features = {"x": ep.FeatureTable(graph, x), "y": ep.FeatureTable(graph, labels)}
sampler = ep.NeighborSampler(graph, [15], batch_size=64, index_dtype="int32")


def loss_and_hits(weights: jax.Array, batch: dict) -> tuple[jax.Array, jax.Array]:
    x, y, (neighbor, center) = batch["features"]["x"], batch["features"]["y"][:64], batch["edge_index"]
    real = batch["input_id"] >= 0
    sums = jax.ops.segment_sum(x[neighbor], center, 64)  # It drops the padding, which is -1.
    counts = jax.ops.segment_sum(jnp.ones(len(center)), center, 64).clip(min=1)
    logits = jnp.hstack([x[:64], sums / counts[:, None]]) @ weights
    losses = -jax.nn.log_softmax(logits)[jnp.arange(64), y]
    return (losses * real).sum() / 64, ((logits.argmax(axis=1) == y) & real).sum()


@jax.jit
def step(weights: jax.Array, batch: dict) -> tuple[jax.Array, jax.Array]:
    print("compiling")
    gradient, hits = jax.grad(loss_and_hits, has_aux=True)(weights, batch)
    return weights - 0.5 * gradient, hits


weights = jax.device_put(jnp.zeros((8, 4)), jax.devices()[0])
loader = Loader(sampler, range(1500), features=features, shuffle=True)
for _ in range(3):
    for batch in loader:
        weights, _ = step(weights, batch)
hits = sum(step(weights, batch)[1] for batch in Loader(sampler, range(1500, 2000), features=features))
print(f"accuracy {hits / 500:.2f}")
