"""A small typed graph with every column, and its oracles."""

import numpy as np

import edgepack as ep
from support.oracle import Oracle, skewed_edges

BUYS, FOLLOWS, TAGS = ("user", "buys", "item"), ("user", "follows", "user"), ("item", "has", "tag")
BOUGHT = ("item", "rev_buys", "user")
_RNG = np.random.default_rng(0)
KEYS = {"user": np.arange(60), "item": _RNG.integers(2**64, size=60, dtype=np.uint64), "tag": np.arange(60) * 7}
EDGES = {
    name: tuple(KEYS[kind][ends] for kind, ends in zip(name[::2], skewed_edges(seed, 60, size), strict=True))
    for seed, (name, size) in enumerate({BUYS: 700, FOLLOWS: 300, TAGS: 0}.items())
}
WEIGHTS = {name: _RNG.integers(4, size=len(src)).tolist() for name, (src, _) in EDGES.items()}
TIMES = {
    name: (_RNG.integers(50, size=len(src)) * (0.5 if name == BUYS else 1)).tolist() for name, (src, _) in EDGES.items()
}


def build(memory, direction="out"):
    columns = {"weights": WEIGHTS, "times": TIMES, "edge_ids": True}
    return ep.TypedGraph.from_edges(
        EDGES, reverse={BUYS: True}, direction=direction, nodes=KEYS, memory=memory, **columns
    )


def relations(fanouts, direction="out"):
    """As oracle.sample takes them."""
    hops, found = len(next(iter(fanouts.values()))), {}
    for name, source in (BUYS, BUYS), (FOLLOWS, FOLLOWS), (TAGS, TAGS), (BOUGHT, BUYS):
        edges = EDGES[source] if name == source else EDGES[source][::-1]
        oracle = Oracle(*edges, direction=direction, weights=WEIGHTS[source], times=TIMES[source])
        found[name] = *(name[::2] if direction == "out" else name[::-2]), oracle, fanouts.get(name, [0] * hops)
    return found
