"""Who is the next message for? Link prediction on CollegeMsg (Panzarasa et al. 2009), beside a degree baseline.

The first 70% of the messages train, the next 15% choose the epoch, and the last 15% test. Each is scored against
one random recipient, and both predictors see only what was sent before it.
"""

import argparse
import copy
import statistics
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.utils import scatter

from edgepack.integrations.pyg import LinkNeighborLoader

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Model(nn.Module):
    """A user is their embedding, and what their latest messages say: with whom, which way, and how long ago."""

    def __init__(self, users: int, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Embedding(users, width)
        self.message = nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Linear(width, 2 * width))
        self.score = nn.Sequential(nn.Linear(2 * width + 2, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, batch: Data) -> tuple[Tensor, Tensor]:
        """The scores of the true recipients, and of the random ones."""
        neighbor, center = batch.edge_index
        age = (batch.seed_time[batch.batch[center]] - batch.edge_time).log1p() / 5 - 2
        gate, note = self.message(torch.stack([age, batch.edge_sent], 1)).chunk(2, 1)
        own = nn.functional.normalize(self.embedding(batch.n_id))
        seeds = batch.num_sampled_nodes[0]
        circle, activity = (
            scatter(each, center, dim_size=seeds) for each in (gate.sigmoid() * own[neighbor], note / 10)
        )

        def score(src: Tensor, dst: Tensor) -> Tensor:
            ties = [(circle[a] * own[b]).sum(1, keepdim=True) for a, b in [(src, dst), (dst, src)]]
            return self.score(torch.cat([activity[src], activity[dst], *ties], 1)).view(-1)

        return score(batch.src_index, batch.dst_pos_index), score(batch.src_index, batch.dst_neg_index)


class Degree:
    """Scores a recipient by how many messages they have sent or received so far."""

    def __init__(self, data: Data) -> None:
        self.span = int(data.edge_time.max()) + 1
        self.events = (data.edge_index[1] * self.span + data.edge_time).sort().values.to(DEVICE)

    def __call__(self, batch: Data) -> tuple[Tensor, ...]:
        starts = (batch.n_id[index] * self.span for index in (batch.dst_pos_index, batch.dst_neg_index))
        return tuple(
            torch.searchsorted(self.events, start + batch.seed_time, right=True)
            - torch.searchsorted(self.events, start)
            for start in starts
        )


@torch.no_grad()
def auc(predictor: Model | Degree, batches: list[Data]) -> float:
    """The chance that a true link outscores a random one. A tie counts half."""
    true, random = (torch.cat(scores) for scores in zip(*map(predictor, batches), strict=True))
    below = sum(torch.searchsorted(random.sort().values, true, right=right) for right in (False, True))
    return float(below.sum() / (2 * len(true) * len(random)))


def run(messages: Tensor, epochs: int) -> tuple[float, float]:
    """The test AUC of the model, and of the baseline."""
    links, times, count = messages[:, :2].t(), messages[:, 2], len(messages)
    data = Data(edge_index=torch.cat([links, links.flip(0)], 1), num_nodes=int(links.max()) + 1)
    data.edge_time, data.edge_sent = times.repeat(2), (torch.arange(2 * count) >= count).float()
    training, validation, test = (
        LinkNeighborLoader(
            data,
            [20],
            edge_label_index=links[:, part],
            edge_label_time=times[part] - 1,  # A seed's own time counts as its past, and would show the answer.
            time_attr="edge_time",
            temporal_strategy="last",
            neg_sampling="triplet",
            batch_size=256,
            shuffle=True,
            device=DEVICE,
        )
        for part in torch.arange(count).tensor_split([int(0.7 * count), int(0.85 * count)])
    )
    validation, test = list(validation), list(test)  # Every predictor meets the same negatives.
    model = Model(data.num_nodes).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    best, best_model = -1.0, model
    for _ in range(epochs):
        for batch in training:
            optimizer.zero_grad()
            true, random = model(batch)
            (nn.functional.softplus(-true) + nn.functional.softplus(random)).mean().backward()
            optimizer.step()
        if (score := auc(model, validation)) > best:
            best, best_model = score, copy.deepcopy(model)
    return auc(best_model, test), auc(Degree(data), test)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="CollegeMsg.txt.gz")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--messages", type=int, help="use only the earliest ones")
    arguments = parser.parse_args(argv)
    messages = torch.from_numpy(np.loadtxt(arguments.path, np.int64))
    messages = messages[messages[:, 2].argsort(stable=True)][: arguments.messages]
    messages[:, :2] = messages[:, :2].unique(return_inverse=True)[1]
    results = []
    for seed in range(arguments.seeds):
        torch.manual_seed(seed)
        results.append(run(messages, arguments.epochs))
    for name, scores in zip(("model", "degree"), zip(*results, strict=True), strict=True):
        spread = statistics.stdev(scores) if len(scores) > 1 else 0
        print(f"{name}: test AUC {statistics.fmean(scores):.3f} +- {spread:.3f}")


if __name__ == "__main__":
    main()
