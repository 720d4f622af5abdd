"""DeepWalk and node2vec on BlogCatalog (Tang and Liu 2009), from edgepack's walks. Needs gensim and scikit-learn.

    python blogcatalog.py FOLDER deepwalk    # FOLDER holds edges.csv.gz and group-edges.csv.gz.

The walks, window and width are those of the two papers, and the loss is DeepWalk's hierarchical softmax for both. One
thread makes a seed's result repeatable.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gensim.models import Word2Vec
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

import edgepack as ep


class Method(NamedTuple):
    rounds: int  # Each starts a walk from every node.
    length: int
    bias: float  # Both p and q.


METHODS = {"deepwalk": Method(80, 40, 1), "node2vec": Method(10, 80, 0.25)}


class Corpus:
    """Walks as sentences of indices. gensim reads them twice, and the seeds give the same walks both times."""

    def __init__(self, graph: ep.GraphTable, method: Method, seed: int) -> None:
        self.walker = ep.RandomWalker(graph, method.length - 1, p=method.bias, q=method.bias)
        self.keys, self.rounds, self.seed = graph.keys().numpy(), method.rounds, seed

    def __iter__(self) -> Iterator[list[int]]:
        for turn in range(self.rounds):
            starts = np.random.default_rng((self.seed, turn)).permutation(self.keys)
            yield from self.walker.walk(starts, random_seed=(self.seed, turn)).indices.tolist()


def embed(graph: ep.GraphTable, method: Method, seed: int) -> np.ndarray:
    loss = {"hs": 1, "negative": 0}
    corpus = Corpus(graph, method, seed)
    model = Word2Vec(corpus, vector_size=128, window=10, sg=1, min_count=0, epochs=1, workers=1, seed=seed, **loss)
    return model.wv.vectors[[model.wv.key_to_index[index] for index in range(graph.num_nodes)]]


def score(vectors: np.ndarray, groups: np.ndarray, seed: int) -> list[float]:
    """Micro-F1 and Macro-F1, with half the nodes labelled. A test node that has k groups gets the k likeliest."""
    train, test = np.array_split(np.random.default_rng(seed).permutation(len(vectors)), 2)
    classifier = OneVsRestClassifier(LogisticRegression(solver="liblinear")).fit(vectors[train], groups[train])
    ranks = (-classifier.predict_proba(vectors[test])).argsort(axis=1).argsort(axis=1)
    chosen = ranks < groups[test].sum(axis=1, keepdims=True)
    return [100 * f1_score(groups[test], chosen, average=mean, zero_division=0) for mean in ("micro", "macro")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("method", choices=METHODS)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()

    graph = ep.read_edges(arguments.folder / "edges.csv.gz", direction="both")
    members, numbers = np.loadtxt(arguments.folder / "group-edges.csv.gz", np.int64, delimiter=",", unpack=True)
    groups = np.zeros((graph.num_nodes, numbers.max()), bool)
    groups[graph.index(members).numpy(), numbers - 1] = True

    scores = []
    for seed in arguments.seeds:
        scores.append(score(embed(graph, METHODS[arguments.method], seed), groups, seed))
        print("seed {}: Micro-F1 {:.2f}, Macro-F1 {:.2f}".format(seed, *scores[-1]), flush=True)
    if len(scores) > 1:
        for name, column in zip(("Micro-F1", "Macro-F1"), np.transpose(scores), strict=True):
            print(f"{name} {column.mean():.2f} +- {column.std(ddof=1):.2f}")


if __name__ == "__main__":
    main()
