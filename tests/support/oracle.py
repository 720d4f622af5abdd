"""The contract in plain Python, over an uncompressed graph."""

import itertools
import math
from collections import Counter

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


def batch_state(random_seed):
    return splitmix(splitmix(0, random_seed & MASK), MASK - 1)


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


def choose_weighted(weights, fanout, replace, state):
    """Successive draws by a linear scan, for whole weights."""
    factor = math.gcd(*weights) or 1
    left = {rank: weight // factor for rank, weight in enumerate(weights) if weight}
    if not left or fanout == -1 or (len(left) <= fanout and not replace):
        return list(left)
    chosen = []
    for j in range(fanout):
        point = splitmix(state, j) * sum(left.values()) >> 64
        chosen.append(next(r for r, end in zip(left, itertools.accumulate(left.values()), strict=True) if end > point))
        if not replace:
            del left[chosen[-1]]
    return chosen


def murmur(x):
    x = (x ^ x >> 16) * 0x85EBCA6B % 2**32
    x = (x ^ x >> 13) * 0xC2B2AE35 % 2**32
    return x ^ x >> 16


def choose_labor(neighbors, fanout, state):
    """The entries with the smallest numbers, by sorting them all."""
    if fanout == -1 or len(neighbors) <= fanout:
        return range(len(neighbors))
    seen, numbers = Counter(), []
    for neighbor in neighbors:
        numbers.append(murmur((murmur(neighbor ^ state % 2**32) + (state >> 32) + seen[neighbor] * 0x9E3779B9) % 2**32))
        seen[neighbor] += 1
    return sorted(range(len(neighbors)), key=numbers.__getitem__)[:fanout]


def as_words(values):
    return values.astype(np.uint64) if isinstance(values, np.ndarray) else np.array(patterns(values), np.uint64)


class Oracle:
    """One relation. `lists[key]` is a node's sorted neighbours, and `edges(key)` has their input rows too."""

    def __init__(self, src, dst, *, direction="out", dedupe=False, nodes=(), num_nodes=None, weights=None, times=None):
        src, dst, ids = as_words(src), as_words(dst), np.arange(len(src))
        named = np.concatenate([src, dst, as_words(nodes)])
        self.keys = np.unique(named).tolist() if num_nodes is None else range(num_nodes)
        self.index = {key: i for i, key in enumerate(self.keys)}
        rows, others = (dst, src) if direction == "in" else (src, dst)
        if direction == "both":
            mirrored = src != dst
            rows, others, ids = (np.append(a, b[mirrored]) for a, b in ((src, dst), (dst, src), (ids, ids)))
        order = np.argsort(rows, kind="stable")
        self._rows, self._others, self._ids, self._dedupe = rows[order], others[order], ids[order], dedupe
        self.weights, self.times, self.lists = weights, times, _Lists(self)

    @property
    def num_edges(self):
        return sum(len(self.edges(key)) for key in self.keys)

    def edges(self, key):
        at = slice(*(self._rows.searchsorted(np.uint64(key), side) for side in ("left", "right")))
        edges = sorted(zip(self._others[at].tolist(), self._ids[at].tolist(), strict=True))
        return sorted(dict(reversed(edges)).items()) if self._dedupe else edges

    def draw(self, key, fanout, state, *, replace=False, weighted=False, temporal=None, time=None, labor=None):
        """`labor` is the generator that the hop's centres share, and the index of each neighbour's key."""
        edges = self.edges(key)
        if labor:
            return [edges[i] for i in choose_labor([labor[1][other] for other, _ in edges], fanout, labor[0])]
        if self.times is None:
            temporal = None
        if self.times is not None and (weighted or temporal):
            edges.sort(key=lambda edge: (self.times[edge[1]], edge[1]))
        if temporal:
            edges = [edge for edge in edges if self.times[edge[1]] <= time]
        if temporal == "last":
            return edges if fanout == -1 else edges[max(len(edges) - fanout, 0) :]
        if weighted:
            return [edges[i] for i in choose_weighted([self.weights[row] for _, row in edges], fanout, replace, state)]
        return [edges[i] for i in choose(len(edges), fanout, replace, state)]

    def sample(self, seeds, fanouts, random_seed, *, seed_times=None, method="neighbor", **options):
        options |= {"indices": {"": self.index}} if method == "labor" else {}
        found = sample({"": ("", "", self, fanouts)}, {"": seeds}, random_seed, seed_times={"": seed_times}, **options)
        batch = {field: by_type[""] for field, by_type in found.items()}
        return batch | {"indices": [self.index.get(key, -1) for key in batch["nodes"]]}


class _Lists:
    def __init__(self, oracle):
        self.oracle = oracle

    def __getitem__(self, key):
        return [other for other, _ in self.oracle.edges(key)]


def sample(relations, seeds, random_seed, *, seed_times=None, revisit=False, disjoint=False, edge_ids=False, **how):
    """`relations` maps each name to (row type, neighbour type, Oracle, fanouts), and `seeds` has every node type.

    `drop(name, centre, neighbour)` says which drawn edges to leave out, and so does `hide(name, tree, input row)`.
    For LABOR, `indices` has the index of each key of each type.
    """
    drop, disjoint = how.pop("drop", lambda *edge: False), disjoint or how.get("temporal")
    hide, state = how.pop("hide", lambda *edge: False), batch_state(random_seed)
    nodes, position, times, indices = {}, {}, [], how.pop("indices", None)
    for kind, keys in seeds.items():
        nodes[kind] = [(len(times) + i if disjoint else None, key) for i, key in enumerate(patterns(keys))]
        times += list(seed_times[kind]) if how.get("temporal") else [None] * len(nodes[kind])
        position[kind] = {node: i for i, node in reversed(list(enumerate(nodes[kind])))}
    edges, per_hop = {name: [] for name in relations}, {name: [] for name in relations}
    ends = {kind: [0, len(nodes[kind])] for kind in nodes}
    for hop in range(len(next(iter(relations.values()))[3])):
        for number, (name, (rows, targets, oracle, fanouts)) in enumerate(relations.items()):
            before = len(edges[name])
            if indices:
                how["labor"] = splitmix(state, 1 << 63 | list(seeds).index(targets) << 32 | hop), indices[targets]
            for center in range(0 if revisit else ends[rows][-2], ends[rows][-1]) if fanouts[hop] else ():
                tree, key = nodes[rows][center]
                own = splitmix(splitmix(state, number << 32 | hop), center)
                for other, row in oracle.draw(key, fanouts[hop], own, time=times[tree or 0], **how):
                    if not (drop(name, key, other) or hide(name, tree, row)):
                        if position[targets].setdefault((tree, other), len(nodes[targets])) == len(nodes[targets]):
                            nodes[targets].append((tree, other))
                        edges[name].append((position[targets][tree, other], center, row))
            per_hop[name].append(len(edges[name]) - before)
        for kind in nodes:
            ends[kind].append(len(nodes[kind]))
    found = {
        "nodes": {kind: [key for _, key in nodes[kind]] for kind in nodes},
        "edge_index": {name: [[edge[end] for edge in edges[name]] for end in (0, 1)] for name in edges},
        "nodes_per_hop": {kind: np.diff(ends[kind]).tolist() for kind in nodes},
        "edges_per_hop": per_hop,
    }
    if disjoint:
        found["seed_index"] = {kind: [tree for tree, _ in nodes[kind]] for kind in nodes}
    if edge_ids:
        found["edge_ids"] = {name: [edge[2] for edge in edges[name]] for name in edges}
    return found


def contents(batch):
    """A Batch or a TypedBatch in the form that the oracle returns."""
    fields = {"nodes": patterns, "nodes_per_hop": list, "edges_per_hop": list}
    fields |= dict.fromkeys(["edge_index", "seed_index", "edge_ids"], lambda array: array.tolist())
    if isinstance(batch.nodes, dict):
        present = {field: values for field in fields if (values := getattr(batch, field)) is not None}
        return {field: {kind: fields[field](v) for kind, v in values.items()} for field, values in present.items()}
    assert [batch.neighbor.tolist(), batch.center.tolist()] == batch.edge_index.tolist()
    found = {
        field: plain(getattr(batch, field)) for field, plain in fields.items() if getattr(batch, field) is not None
    }
    return found | {"indices": batch.indices.tolist()}


def lists_of(graph, keys):
    offsets, found = graph.neighbors(keys)
    offsets, found = offsets.tolist(), patterns(found)
    return [sorted(found[start:stop]) for start, stop in itertools.pairwise(offsets)]


def skewed_edges(seed, nodes, edges):
    """Both ends lean to low ids, so there are long rows, short rows, empty rows, repeats and loops."""
    rng = np.random.default_rng(seed)
    return (nodes * rng.random((2, edges)) ** [[3], [2]]).astype(np.int64)


def assert_follows(counts, law):
    """A chi-square test, two-sided, at about five standard deviations (Wilson and Hilferty's cube root)."""
    counts = np.asarray(counts)
    expected = counts.sum() * np.asarray(law, float) / np.sum(law)
    assert counts.shape == expected.shape
    statistic, freedom = ((counts - expected) ** 2 / expected).sum(), len(counts) - 1
    variance = 2 / (9 * freedom)
    assert abs((statistic / freedom) ** (1 / 3) - 1 + variance) < 5 * math.sqrt(variance)


def assert_uniform(counts, cells):
    assert_follows(counts, [1] * cells)
