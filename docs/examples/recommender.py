"""A recommender, from two raw tables to a trained model, and on to the next day. It makes its own data."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import edgepack as ep
from edgepack.integrations.torch import update_embedding

BUYS, FOLLOWS = ("user", "buys", "item"), ("user", "follows", "user")
USERS, ITEMS, TASTES, WIDTH = 600, 200, 8, 16
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
rng = np.random.default_rng(0)


def events(users: np.ndarray, targets: int, first_day: str, days: int) -> pd.DataFrame:
    """Each user picks a target of their own taste. Ids are strings, and user "2" is not item "2"."""
    chosen = users % TASTES + TASTES * rng.integers(targets // TASTES, size=len(users))
    when = np.datetime64(first_day) + rng.integers(days, size=len(users))
    return pd.DataFrame({"user": users.astype(str), "target": chosen.astype(str), "day": when})


class Recommender(torch.nn.Module):
    """A user is their own embedding, and the mean of those of what they bought and of whom they follow."""

    def __init__(self, num_nodes: dict[str, int]) -> None:
        super().__init__()
        self.embeddings = torch.nn.ModuleDict({kind: torch.nn.Embedding(n, WIDTH) for kind, n in num_nodes.items()})
        for embedding in self.embeddings.values():
            torch.nn.init.normal_(embedding.weight, std=0.1)

    def forward(self, batch: ep.TypedBatch, items: torch.Tensor) -> torch.Tensor:
        """Scores a row of items, given by index, for each of the batch's seeds."""
        x = {kind: self.embeddings[kind](torch.from_dlpack(indices)) for kind, indices in batch.indices.items()}
        users = x["user"][: len(items)]
        for edge_type, edge_index in batch.edge_index.items():
            neighbor, center = torch.from_dlpack(edge_index)
            sums = torch.zeros_like(users).index_add(0, center, x[edge_type[2]][neighbor])
            users = users + sums / torch.bincount(center, minlength=len(users)).clamp(min=1)[:, None]
        return (users[:, None] * self.embeddings["item"](items)).sum(dim=-1)


def margins(model: Recommender, graph: ep.TypedGraph, users: np.ndarray, items: np.ndarray, step: int) -> torch.Tensor:
    """By how much each user's first item beats their second. Users and items are keys."""
    batch = ep.NeighborSampler(graph, [10]).sample({"user": users}, random_seed=step)
    scores = model(batch, torch.from_dlpack(graph.index(items.ravel(), "item")).view(-1, 2))
    return scores[:, 0] - scores[:, 1]


def train(model: Recommender, optimizer: torch.optim.Optimizer, graph: ep.TypedGraph, steps: int) -> None:
    edges = graph.edges(BUYS)
    users, bought, all_items = edges.src.numpy(), edges.dst.numpy(), graph.keys("item").numpy()
    for step in range(steps):
        rows = rng.integers(len(edges), size=256)
        items = np.stack([bought[rows], rng.choice(all_items, len(rows))], axis=1)
        optimizer.zero_grad()
        torch.nn.functional.softplus(-margins(model, graph, users[rows], items, step)).mean().backward()
        optimizer.step()


def accuracy(model: Recommender, graph: ep.TypedGraph, test: pd.DataFrame) -> float:
    """How often a purchase that the graph has not seen scores above a random item."""
    items = np.stack([graph.names["item"].encode(test[column]) for column in ("target", "other")], axis=1)
    with torch.no_grad():
        return float((margins(model, graph, graph.names["user"].encode(test.user), items, 0) > 0).float().mean())


def first_day(folder: Path, test: pd.DataFrame) -> None:
    tables = {BUYS: folder / "purchases.csv", FOLLOWS: folder / "follows.csv"}
    graph = ep.read_graph(
        {edge_type: {"path": path, "times": "day"} for edge_type, path in tables.items()},
        names=True,
        memory=ep.Reservation(DEVICE),
    )
    model = Recommender(graph.num_nodes).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    train(model, optimizer, graph, steps=100)
    print(f"accuracy {accuracy(model, graph, test):.2f} on the first day")
    graph.save(folder / "shop.edgepack")
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, folder / "model.pt")


def next_day(folder: Path, test: pd.DataFrame, purchases: pd.DataFrame, leavers: list[str]) -> None:
    old, saved = ep.load(folder / "shop.edgepack", ep.Reservation(DEVICE)), torch.load(folder / "model.pt")
    model = Recommender(old.num_nodes).to(DEVICE)
    optimizer = torch.optim.Adam(model.parameters())
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])

    graph = old.updated(
        add={BUYS: {"src": purchases.user, "dst": purchases.target, "times": purchases.day}},
        remove_nodes={"user": leavers},
        before=np.datetime64("2026-01-02"),
    )
    # Nodes have come and gone, so the indices of the others have moved. Their rows must move with them.
    for kind, embedding in model.embeddings.items():
        update_embedding(embedding, graph, old, kind, optimizer=optimizer)
    print(f"accuracy {accuracy(model, graph, test):.2f} on the next day, with {graph.num_nodes}")
    train(model, optimizer, graph, steps=20)
    print(f"accuracy {accuracy(model, graph, test):.2f} after a little more training")


def main() -> None:
    torch.manual_seed(0)
    leavers = [str(user) for user in range(0, USERS, 20)]
    test = events(rng.integers(USERS, size=2000), ITEMS, "2026-02-01", 1).query("user not in @leavers")
    test["other"] = rng.integers(ITEMS, size=len(test)).astype(str)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        events(np.arange(USERS).repeat(12), ITEMS, "2026-01-01", 30).to_csv(folder / "purchases.csv", index=False)
        events(np.arange(USERS).repeat(3), USERS, "2026-01-01", 30).to_csv(folder / "follows.csv", index=False)
        first_day(folder, test)
        today = events(rng.integers(USERS + 80, size=400), ITEMS + 16, "2026-01-31", 1)
        next_day(folder, test, today[~today.user.isin(leavers)], leavers)


if __name__ == "__main__":
    main()
