"""SGC (Wu et al. 2019) on Cora's public split: two normalised propagations, and then logistic regression.

The folder is that of pyg_cora.py. The settings are those that the authors published, with which they report 0.810.
"""

import argparse
import gzip
import statistics
from pathlib import Path

import numpy as np
import torch

import edgepack as ep

NODES, WORDS, CLASSES = 2708, 1433, 7


def smoothed_features(folder: Path) -> torch.Tensor:
    x = np.zeros((NODES, WORDS), np.float32)
    with gzip.open(folder / "feature.txt.gz", "rt") as lines:
        for node, *words in map(str.split, lines):
            x[int(node), [int(word.partition(":")[0]) for word in words]] = 1 / len(words)
    citations, loops = np.loadtxt(folder / "net.txt.gz", np.int64)[:, :2].T, np.tile(np.arange(NODES), (2, 1))
    graph = ep.GraphTable.from_edges(*np.hstack([citations, loops]), direction="both", dedupe=True, num_nodes=NODES)
    once = graph.propagate(x, normalize="symmetric")
    return torch.from_numpy(graph.propagate(once, normalize="symmetric").numpy())


def accuracy(x: torch.Tensor, y: torch.Tensor, training: torch.Tensor, test: torch.Tensor) -> float:
    model = torch.nn.Linear(WORDS, CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.2, weight_decay=1.3e-5)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x[training]), y[training]).backward()
        optimizer.step()
    return float((model(x[test]).argmax(dim=1) == y[test]).float().mean())


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args(argv)
    labelled, training, test = (
        torch.from_numpy(np.loadtxt(arguments.folder / f"{name}.txt", np.int64)) for name in ("label", "train", "test")
    )
    x, y, scores = smoothed_features(arguments.folder), torch.full((NODES,), -1), []
    y[labelled[:, 0]] = labelled[:, 1]
    for seed in range(arguments.seeds):
        torch.manual_seed(seed)
        scores.append(accuracy(x, y, training, test))
    print(f"test accuracy {statistics.fmean(scores):.3f} +- {statistics.pstdev(scores):.3f}")


if __name__ == "__main__":
    main()
