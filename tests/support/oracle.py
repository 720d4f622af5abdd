"""The contract in plain Python, over an uncompressed graph."""

import hashlib
import itertools
import math
from collections import defaultdict

import numpy as np

MASK = 2**64 - 1


def patterns(values):
    """Keys as unsigned Python integers."""
    return [int(value) & MASK for value in (values.tolist() if hasattr(values, "tolist") else values)]


def splitmix(state, counter):
    x = (state + (counter + 1) * 0x9E3779B97F4A7C15) & MASK
    x = ((x ^ x >> 30) * 0xBF58476D1CE4E5B9) & MASK
    x = ((x ^ x >> 27) * 0x94D049BB133111EB) & MASK
    return x ^ x >> 31


def choose(degree, fanout, replace, state):
    """Entries of a list: independent draws, or Floyd's algorithm as the textbook has it."""
    if degree == 0 or fanout == -1 or (degree <= fanout and not replace):
        return range(degree)
    if replace:
        return [splitmix(state, j) * degree >> 64 for j in range(fanout)]
    chosen = {}
    for j, top in enumerate(range(degree - fanout, degree)):
        proposal = splitmix(state, j) * (top + 1) >> 64
        chosen[top if proposal in chosen else proposal] = None
    return list(chosen)


class Oracle:
    def __init__(self, src, dst, *, direction="out", dedupe=False, nodes=(), num_nodes=None):
        edges = list(zip(patterns(src), patterns(dst), strict=True))
        named = {key for edge in edges for key in edge} | set(patterns(nodes))
        self.keys = sorted(named) if num_nodes is None else range(num_nodes)
        self.index = {key: i for i, key in enumerate(self.keys)}
        lists = defaultdict(list)
        for a, b in edges:
            if direction != "in":
                lists[a].append(b)
            if direction == "in" or (direction == "both" and a != b):
                lists[b].append(a)
        self.lists = defaultdict(list, {key: sorted(set(row) if dedupe else row) for key, row in lists.items()})
        self.num_edges = sum(map(len, self.lists.values()))

    def sample(self, seeds, fanouts, random_seed, *, replace=False, revisit=False):
        state = int.from_bytes(hashlib.blake2b(hex(random_seed).encode(), digest_size=8).digest(), "little")
        nodes, position, edges = patterns(seeds), {}, []
        for i, key in enumerate(nodes):
            position.setdefault(key, i)
        nodes_per_hop, edges_per_hop = [len(nodes)], []
        for hop, fanout in enumerate(fanouts):
            known, drawn = len(nodes), len(edges)
            for center in range(0 if revisit else known - nodes_per_hop[-1], known):
                row = self.lists[nodes[center]]
                for entry in choose(len(row), fanout, replace, splitmix(splitmix(state, hop), center)):
                    if row[entry] not in position:
                        position[row[entry]] = len(nodes)
                        nodes.append(row[entry])
                    edges.append((position[row[entry]], center))
            nodes_per_hop.append(len(nodes) - known)
            edges_per_hop.append(len(edges) - drawn)
        return {
            "nodes": nodes,
            "indices": [self.index.get(key, -1) for key in nodes],
            "edge_index": [[neighbor for neighbor, _ in edges], [center for _, center in edges]],
            "nodes_per_hop": nodes_per_hop,
            "edges_per_hop": edges_per_hop,
        }


def contents(batch):
    """A Batch in the form that Oracle.sample returns."""
    edge_index = batch.edge_index.tolist()
    assert [batch.neighbor.tolist(), batch.center.tolist()] == edge_index
    return {
        "nodes": patterns(batch.nodes),
        "indices": batch.indices.tolist(),
        "edge_index": edge_index,
        "nodes_per_hop": batch.nodes_per_hop,
        "edges_per_hop": batch.edges_per_hop,
    }


def lists_of(graph, keys):
    offsets, found = graph.neighbors(keys)
    offsets, found = offsets.tolist(), patterns(found)
    return [sorted(found[start:stop]) for start, stop in itertools.pairwise(offsets)]


def skewed_edges(seed, nodes, edges):
    """Both ends lean to low ids, so there are long rows, short rows, empty rows, repeats and loops."""
    rng = np.random.default_rng(seed)
    return (nodes * rng.random((2, edges)) ** [[3], [2]]).astype(np.int64)


def assert_uniform(counts, cells):
    """A chi-square test, two-sided, at about five standard deviations (Wilson and Hilferty's cube root)."""
    counts = np.asarray(counts)
    assert len(counts) == cells
    statistic, freedom = ((counts - counts.mean()) ** 2).sum() / counts.mean(), cells - 1
    variance = 2 / (9 * freedom)
    assert abs((statistic / freedom) ** (1 / 3) - 1 + variance) < 5 * math.sqrt(variance)
