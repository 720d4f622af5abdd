"""GraphSAGE in Paddle."""

from types import SimpleNamespace

import numpy as np
import paddle

import edgepack as ep
from edgepack.integrations.paddle import Loader

# Edges stay within a class, so a node's neighbours tell what its own noisy features cannot.
rng, labels = np.random.default_rng(0), np.arange(2000) % 4
src = rng.integers(2000, size=20_000)
dst = (src + 4 * rng.integers(500, size=len(src))) % 2000
memory = ep.Reservation(paddle.get_device().replace("gpu", "cuda"))
graph = ep.GraphTable.from_edges(src, dst, direction="both", num_nodes=2000, memory=memory)
x = (np.eye(4)[labels] + rng.normal(size=(2000, 4))).astype(np.float32)
features = {"x": ep.FeatureTable(graph, x), "y": ep.FeatureTable(graph, labels)}
sampler = ep.NeighborSampler(graph, [15], batch_size=64)

paddle.seed(0)
linear = paddle.nn.Linear(8, 4)
optimizer = paddle.optimizer.SGD(0.5, parameters=linear.parameters())


def predict(batch: SimpleNamespace) -> tuple[paddle.Tensor, paddle.Tensor]:
    x, seeds = batch.features["x"], batch.batch_size
    means = paddle.geometric.send_u_recv(x, batch.neighbor, batch.center, "mean")
    return linear(paddle.concat([x, means], axis=1)[:seeds]), batch.features["y"][:seeds]


loader = Loader(sampler, range(1500), features=features, shuffle=True)
for _ in range(3):
    for batch in loader:
        paddle.nn.functional.cross_entropy(*predict(batch)).backward()
        optimizer.step()
        optimizer.clear_grad()
[(logits, y)] = map(predict, Loader(sampler, range(1500, 2000), 500, features=features))
print(f"accuracy {float((logits.argmax(axis=1) == y).astype('float32').mean()):.2f}")
