"""GraphSAGE on Cora's public split. With --loader pyg, the same model is fed by PyG's own loader, which needs pyg-lib.

The folder holds the Planetoid split (Yang et al. 2016) in the text form of Qu et al. 2019: net.txt.gz,
feature.txt.gz, label.txt, train.txt, dev.txt and test.txt.
"""

import argparse
import copy
import gzip
import statistics
from pathlib import Path

import numpy as np
import torch
import torch_geometric.loader
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import edgepack.integrations.pyg

LOADERS = {"edgepack": edgepack.integrations.pyg.NeighborLoader, "pyg": torch_geometric.loader.NeighborLoader}
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def read(folder: Path) -> tuple[Data, list[torch.Tensor]]:
    """The graph, and its training, validation and test nodes."""

    def integers(name: str) -> torch.Tensor:
        return torch.from_numpy(np.loadtxt(folder / name, np.int64))

    x, y = torch.zeros(2708, 1433), torch.full((2708,), -1)
    with gzip.open(folder / "feature.txt.gz", "rt") as lines:
        for node, *words in map(str.split, lines):
            x[int(node), [int(word.partition(":")[0]) for word in words]] = 1 / len(words)
    labelled, labels = integers("label.txt").t()
    y[labelled] = labels
    data = Data(x=x, y=y, edge_index=integers("net.txt.gz")[:, :2].t().contiguous())
    return data, [integers(f"{part}.txt") for part in ("train", "dev", "test")]


def predict(model: GraphSAGE, batch: Data) -> tuple[torch.Tensor, torch.Tensor]:
    """The seeds' scores, and their labels."""
    batch = batch.to(DEVICE)
    hops = {"num_sampled_nodes_per_hop": batch.num_sampled_nodes, "num_sampled_edges_per_hop": batch.num_sampled_edges}
    return model(batch.x, batch.edge_index, **hops)[: batch.batch_size], batch.y[: batch.batch_size]


@torch.no_grad()
def accuracy(model: GraphSAGE, batch: Data) -> float:
    scores, labels = predict(model.eval(), batch)
    return float((scores.argmax(1) == labels).float().mean())


def run(loader: type, data: Data, split: list[torch.Tensor], epochs: int) -> float:
    """The test accuracy of the epoch that did best on the validation nodes."""
    training = loader(data, [10, 10], input_nodes=split[0], batch_size=70, shuffle=True)
    (validation,), (test,) = (loader(data, [-1, -1], input_nodes=nodes, batch_size=len(nodes)) for nodes in split[1:])
    model = GraphSAGE(data.num_features, 64, num_layers=2, out_channels=7, dropout=0.5).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best, best_model = -1.0, model
    for _ in range(epochs):
        for batch in training:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(*predict(model.train(), batch)).backward()
            optimizer.step()
        if (score := accuracy(model, validation)) > best:
            best, best_model = score, copy.deepcopy(model)
    return accuracy(best_model, test)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--loader", choices=LOADERS, default="edgepack")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=50)
    arguments = parser.parse_args(argv)
    (data, split), scores = read(arguments.folder), []
    for seed in range(arguments.seeds):
        torch.manual_seed(seed)
        scores.append(run(LOADERS[arguments.loader], data, split, arguments.epochs))
    spread = statistics.stdev(scores) if len(scores) > 1 else 0
    print(f"test accuracy {statistics.fmean(scores):.3f} +- {spread:.3f}")


if __name__ == "__main__":
    main()
