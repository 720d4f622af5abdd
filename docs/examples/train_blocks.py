"""GraphSAGE as DGL's users write it: trained on a block for each layer, and then evaluated exactly, layer by layer."""

import numpy as np
import torch

import edgepack as ep
from edgepack.integrations.torch import Loader, infer_layerwise

NODES, CLASSES, TRAINING = 2000, 4, 1500


class SageLayer(torch.nn.Module):
    def __init__(self, inputs: int, outputs: int, activation: torch.nn.Module) -> None:
        super().__init__()
        self.linear, self.activation = torch.nn.Linear(2 * inputs, outputs), activation

    def combine(self, own: torch.Tensor, mean: torch.Tensor) -> torch.Tensor:
        return self.activation(self.linear(torch.cat([own, mean], dim=1)))

    def forward(self, block: ep.LayerBlock, x: torch.Tensor) -> torch.Tensor:
        """It takes ``block.num_src`` rows, and returns ``block.num_dst``."""
        neighbor, center = block.edge_index
        own = x[: block.num_dst]
        sums = torch.zeros_like(own).index_add(0, center, x[neighbor])
        return self.combine(own, sums / torch.bincount(center, minlength=block.num_dst).clamp(min=1)[:, None])


def main() -> None:
    # Edges stay within a class, so a node's neighbours tell what its own noisy features cannot.
    rng, labels = np.random.default_rng(0), np.arange(NODES) % CLASSES
    src = rng.integers(NODES, size=10 * NODES)
    dst = (src + CLASSES * rng.integers(NODES, size=len(src))) % NODES
    device = "cuda" if torch.cuda.is_available() else "cpu"
    graph = ep.GraphTable.from_edges(src, dst, direction="both", num_nodes=NODES, memory=ep.Reservation(device))
    x = ep.FeatureTable(graph, (np.eye(CLASSES)[labels] + rng.normal(size=(NODES, CLASSES))).astype(np.float32))
    y = torch.from_numpy(labels).to(device)

    # The first fanout is that of the seeds' own hop. DGL lists it last.
    sampler = ep.NeighborSampler(graph, [10, 5], method="labor", revisit=True, batch_size=128)
    loader = Loader(sampler, range(TRAINING), features={"x": x}, shuffle=True)
    torch.manual_seed(0)
    layers = [SageLayer(CLASSES, 16, torch.nn.ReLU()), SageLayer(16, CLASSES, torch.nn.Identity())]
    optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).to(device).parameters(), lr=0.02)
    for _ in range(3):
        for batch in loader:
            hidden = batch.features["x"]
            for layer, block in zip(layers, batch.blocks(), strict=True):
                hidden = layer(block, hidden)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(hidden, y[batch.indices[: batch.batch_size]]).backward()
            optimizer.step()

    scores = infer_layerwise(graph, x, [layer.combine for layer in layers], reduce="mean")
    print(f"accuracy {(scores.argmax(dim=1) == y)[TRAINING:].float().mean():.2f}")


if __name__ == "__main__":
    main()
