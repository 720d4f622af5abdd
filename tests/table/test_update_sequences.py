"""Long sequences of updates, each checked against plain lists and against a fresh build from those."""

import random
from collections import Counter

import numpy as np
import pytest

import edgepack as ep
from edgepack.table.pipeline import _merger, _update
from support.edges import listed_edges

PLAIN, BUYS, LIKES = ("", "", ""), ("user", "buys", "item"), ("item", "resembles", "item")
CASES = {
    "plain": {},
    "sparse keys, mirrored": {"key": lambda number: number * 0x9E3779B97F4A7C15 % 2**64 - 2**63, "direction": "both"},
    "named": {"key": "n{}é".format, "direction": "in", "edge_ids": True},
    "deduplicated": {"direction": "both", "dedupe": True, "edge_ids": True, "weights": [1, 2, 5]},
    "weighted": {"weights": [0, 0.1, 0.2, 0.7], "direction": "in"},
    "irregular weights": {"weights": [0, np.pi, np.e, 1e-9], "times": True},
    "sorted by source": {"direction": "in", "edge_ids": True, "is_sorted": True},
    "a log": {"times": True, "edge_ids": True, "direction": "both"},
    "node times": {"node_times": True, "edge_ids": True, "weights": [1, 3]},
    "typed": {"typed": True, "times": True, "edge_ids": True, "weights": [0.5, 1, 4.5], "direction": "in"},
    "typed and named": {"typed": True, "key": "{}".format, "node_times": True, "edge_ids": True, "dedupe": True},
}


class Model:
    """Each relation is a list of (src, dst, weight, time, id), in the order in which they were given."""

    def __init__(
        self, rng, *, key=int, typed=False, weights=None, times=False, node_times=False, is_sorted=False, **options
    ):
        self.rng, self.key, self.typed, self.weights, self.options = rng, key, typed, weights, options
        self.has_times, self.has_node_times, self.clock = times, node_times, 0
        self.edges = {name: [] for name in ([BUYS, LIKES] if typed else [PLAIN])}
        self.given = dict.fromkeys(self.edges, 0)
        self.nodes = {end: {} for name in self.edges for end in name[::2]}  # Each has its time, or None.
        for name in self.edges:
            self.add(name, self.random_edges(900, 60, is_sorted))
        for node_type in self.nodes if node_times else ():
            self.nodes[node_type] |= {node: rng.randrange(9) for node in list(self.nodes[node_type])[::2]}

    def random_edges(self, count, nodes, is_sorted=False):
        rng, pairs = self.rng, []
        for _ in range(count):
            pairs.append((rng.choice([0, rng.randrange(nodes), rng.randrange(nodes)]), rng.randrange(nodes)))
        edges = []
        for src, dst in sorted(pairs) if is_sorted else pairs:
            self.clock += rng.randrange(2)
            weight = self.weights and rng.choice(self.weights)
            time = self.clock - (rng.random() < 0.02) * 40 if self.has_times else None
            edges.append((self.key(src), self.key(dst), weight, time))
        return edges

    def known_or_last(self, node_type):
        nodes = list(self.nodes[node_type])
        return max(nodes) + 1 if self.key is int and self.rng.random() < 0.05 else self.rng.choice(nodes)

    def pair(self, src, dst):
        return frozenset([src, dst]) if self.options.get("direction") == "both" else (src, dst)

    def add(self, name, edges):
        seen = {self.pair(*edge[:2]) for edge in self.edges[name]}
        for number, edge in enumerate(edges, self.given[name]):
            self.nodes[name[0]].setdefault(edge[0])
            self.nodes[name[2]].setdefault(edge[1])
            if not (self.options.get("dedupe") and self.pair(*edge[:2]) in seen):
                self.edges[name].append((*edge, number))
            seen.add(self.pair(*edge[:2]))
        self.given[name] += len(edges)

    def columns(self, edges):
        wanted = {"src": True, "dst": True, "weights": self.weights, "times": self.has_times}
        return {name: [edge[at] for edge in edges] for at, (name, present) in enumerate(wanted.items()) if present}

    def change(self, is_local):
        """Makes a random change, and returns the arguments of `updated` for it. A local one moves no old node."""
        rng, changes = self.rng, {key: {} for key in ("add", "nodes", "node_times", "remove", "remove_nodes", "before")}
        for name, edges in self.edges.items():
            if rng.random() < 0.4 and edges:
                pairs = [edge[:2] for edge in rng.choices(edges, k=rng.randrange(30))]
                pairs += [(rng.choice(edges)[0], rng.choice(edges)[1])]
                changes["remove"][name] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
                gone = {self.pair(*pair) for pair in pairs}
                edges[:] = [edge for edge in edges if self.pair(*edge[:2]) not in gone]
            if rng.random() < 0.2 and self.has_times and not is_local:
                changes["before"][name] = limit = self.clock - rng.randrange(200, 900)
                edges[:] = [edge for edge in edges if edge[3] >= limit]
        for node_type, nodes in self.nodes.items():
            if rng.random() < 0.3 and not is_local:
                changes["remove_nodes"][node_type] = gone = rng.sample(list(nodes), rng.choice([1, 3, len(nodes) // 3]))
                self.nodes[node_type] = {node: time for node, time in nodes.items() if node not in gone}
                for name, edges in self.edges.items():
                    ends = [at for at in (0, 1) if name[2 * at] == node_type]
                    edges[:] = [edge for edge in edges if not any(edge[at] in gone for at in ends)]
        for name in self.edges:
            if rng.random() < 0.7:
                edges = self.random_edges(rng.choice([0, 1, 15] if is_local else [40, 200]), rng.choice([20, 90]))
                if is_local:
                    edges = [(*(self.known_or_last(end) for end in name[::2]), *edge[2:]) for edge in edges]
                changes["add"][name] = self.columns(edges)
                self.add(name, edges)
        for node_type, nodes in () if is_local else self.nodes.items():
            if rng.random() < 0.3:
                changes["nodes"][node_type] = [self.key(rng.randrange(400)) for _ in range(rng.choice([1, 150]))]
                nodes |= {node: nodes.get(node) for node in changes["nodes"][node_type]}
            if rng.random() < 0.3 and self.has_node_times:
                nodes |= (timed := {self.key(rng.randrange(90)): rng.randrange(-3, 12) for _ in range(9)})
                changes["node_times"][node_type] = list(timed), list(timed.values())
        return {
            key: by_type if self.typed else next(iter(by_type.values())) for key, by_type in changes.items() if by_type
        }

    def build(self, memory):
        columns = {name: self.columns(edges) for name, edges in self.edges.items()}
        timed = {
            name: {node: time for node, time in nodes.items() if time is not None} for name, nodes in self.nodes.items()
        }
        given = {key: {name: each.get(key) for name, each in columns.items()} for key in ("weights", "times")}
        given["nodes"] = {name: list(nodes) for name, nodes in self.nodes.items()}
        given["node_times"] = {
            name: (list(each), list(each.values())) if self.has_node_times else None for name, each in timed.items()
        }
        pairs = {name: (each["src"], each["dst"]) for name, each in columns.items()}
        if self.typed:
            return ep.TypedGraph.from_edges(pairs, reverse={BUYS: True}, memory=memory, **given, **self.options)
        given = {key: next(iter(by_type.values())) for key, by_type in given.items()}
        return ep.GraphTable.from_edges(*pairs[PLAIN], memory=memory, **given, **self.options)

    def check(self, graph):
        for node_type, nodes in self.nodes.items():
            assert sorted(identities(graph, node_type)) == sorted(nodes)
        for name, edges in self.edges.items():
            found = listed_edges(graph, name if self.typed else None)
            has_ids = self.options.get("edge_ids")
            assert Counter((self.pair(*edge[:2]), *edge[2:]) for edge in found) == Counter(
                (self.pair(*edge[:2]), *edge[2:4], edge[4] if has_ids else None) for edge in edges
            )

    def batches(self, graph, renumber):
        """A batch of each kind. With `renumber`, edge ids become places among the edges that are left."""
        kinds = [{}, *[{"weighted": True}] * bool(self.weights)]
        kinds += [{"temporal": "last"}, {"temporal": "uniform"}] * (self.has_times or self.has_node_times)
        for options in kinds:
            seeds = {name: keys_of(graph, name)[:25] for name in self.nodes}
            latest = self.clock - 100 if self.has_times else 5
            times = {name: [latest] * len(keys) for name, keys in seeds.items()} if "temporal" in options else None
            if not self.typed:
                seeds, times = seeds[""], times and times[""]
            batch = ep.NeighborSampler(graph, [3, 2], **options).sample(seeds, random_seed=1, seed_times=times)
            for field in "nodes", "edge_index", *["edge_ids"] * bool(self.options.get("edge_ids")):
                for name, array in getattr(batch, field).items() if self.typed else [(PLAIN, getattr(batch, field))]:
                    values = array.tolist()
                    if field == "edge_ids" and renumber:
                        places = {
                            edge[4]: at for at, edge in enumerate(self.edges.get(name) or self.edges.get(BUYS, []))
                        }
                        values = [places[number] for number in values]
                    yield options, field, name, values


def keys_of(graph, node_type):
    return (graph.keys(node_type) if node_type else graph.keys()).tolist()


def identities(graph, node_type):
    names = graph.names[node_type] if node_type else graph.names
    return keys_of(graph, node_type) if names is None else list(names)


@pytest.mark.parametrize("case", CASES)
def test_an_updated_table_equals_a_fresh_build(memory, device, case, monkeypatch, tmp_path):
    model = Model(random.Random(case + device), **CASES[case])
    graph = model.build(memory)
    renumbering = {name: len(edges) for name, edges in model.edges.items()}
    for name, edges in model.edges.items():  # The first build saw only what dedupe left.
        edges[:], model.given[name] = [(*edge[:4], at) for at, edge in enumerate(edges)], renumbering[name]
    patched, patch = [], _update.patch_relation
    monkeypatch.setattr(_update, "patch_relation", lambda *given: patched.append(patch(*given)) or patched[-1])
    for step in range(50 if device == "cpu" else 6):
        monkeypatch.setattr(_merger, "WINDOW_WORDS", [2**17, 700 if device != "cpu" else 60][step % 2])
        monkeypatch.setattr(_merger, "RUN_ROWS", [2**15, 2**15, 64][step % 3])
        new = graph.updated(**model.change(is_local=step % 5 < 3))
        model.check(new)
        assert list(model.batches(new, renumber=True)) == list(model.batches(model.build(memory), renumber=False))
        for node_type in model.nodes:
            before = {node: at for at, node in enumerate(identities(graph, node_type))}
            places = new.indices_in(graph, node_type or None).tolist()
            assert places == [before.get(node, -1) for node in identities(new, node_type)]
        graph = new
        if step % 3 == 2:  # Loading checks the whole image.
            graph.save(tmp_path / "graph")
            graph = ep.load(tmp_path / "graph", memory)
    assert any(patched)
