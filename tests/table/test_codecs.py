"""Seeded properties: any key set and any list come back exactly."""

import numpy as np
import pytest

import edgepack as ep
from edgepack.backend import _encode
from support.oracle import lists_of, patterns, skewed_edges

EDGE_CASES = [0, 1, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**63 + 1, 2**64 - 2, 2**64 - 1]
SIZES = [1, 2, 3, 63, 64, 65, 66, 127, 128, 129, 192, 193, 1000]


def numbers(rng, size, limit):
    """`size` numbers below `limit`, in one of the shapes that strain a codec."""
    top = np.uint64(limit - 1)
    anywhere = rng.integers(top, size=size, dtype=np.uint64, endpoint=True)
    steps = rng.integers(min(200, limit), size=size, dtype=np.uint64)
    shapes = [
        anywhere,
        np.full(size, anywhere[0]),  # Repeats.
        np.minimum(anywhere[:1] // 2 + np.arange(size, dtype=np.uint64), top),  # A run.
        np.minimum(rng.choice(anywhere[:3], size) // 2 + steps, top),  # Clusters.
        np.where(rng.random(size) < 0.5, steps, top - steps),  # One long gap.
        np.append(steps[1:], top),  # An outlier at the end.
        np.append(top - steps[1:], np.uint64(0)),  # And at the start.
        anywhere >> rng.integers(limit.bit_length(), size=size).astype(np.uint64),  # Every magnitude.
    ]
    return shapes[rng.integers(len(shapes))]


@pytest.mark.parametrize("seed", range(6))
def test_any_key_set_decodes(memory, seed):
    rng = np.random.default_rng(seed)
    for size in SIZES:
        extremes = rng.choice(np.array(EDGE_CASES, np.uint64), rng.integers(4))
        given = np.concatenate([numbers(rng, size, 2**64), extremes])
        keys = sorted(set(given.tolist()))
        graph = ep.GraphTable.from_edges([], [], nodes=given, memory=memory)
        assert graph.keys().tolist() == keys
        asked = [(key + step) % 2**64 for key in keys + EDGE_CASES for step in (-1, 0, 1)]
        rank = {key: i for i, key in enumerate(keys)}
        assert graph.index(asked, missing="empty").tolist() == [rank.get(key, -1) for key in asked]


@pytest.mark.parametrize("num_nodes", [1, 2, 64, 65, 1000, 4097, 2**20 + 1])
@pytest.mark.parametrize("seed", range(2))
def test_any_lists_decode(memory, num_nodes, seed):
    rng = np.random.default_rng([seed, num_nodes])
    owners = {0, num_nodes - 1, *rng.integers(num_nodes, size=120).tolist()}
    rows = {owner: numbers(rng, rng.choice(SIZES), num_nodes) for owner in owners}
    src = np.repeat(list(rows), [len(row) for row in rows.values()])
    graph = ep.GraphTable.from_edges(src, np.concatenate(list(rows.values())), num_nodes=num_nodes, memory=memory)
    assert lists_of(graph, list(rows)) == [sorted(row.tolist()) for row in rows.values()]
    others = sorted({min(owner + 1, num_nodes - 1) for owner in owners} - owners)
    assert graph.degree(others).tolist() == [0] * len(others)


@pytest.mark.parametrize("seed", range(8))
def test_a_cursor_starts_anywhere_in_a_row(seed):
    """The CPU cuts the output into tasks of a power of two, so copies of an odd row are cut at every place in it."""
    degree, copies = [63, 193][seed % 2], 8192
    row = numbers(np.random.default_rng(seed), degree, 2**16)
    graph = ep.GraphTable.from_edges([0] * degree, row, num_nodes=2**16, memory=ep.Reservation("cpu"))
    assert (graph.neighbors([0] * copies)[1].numpy().reshape(copies, degree) == np.sort(row)).all()


@pytest.mark.parametrize("place", [0, 1, 2])
def test_the_writer_keeps_the_smallest_of_rival_codings(monkeypatch, tmp_path, place):
    def saved():
        src, dst = skewed_edges(0, 3000, 100_000)
        graph = ep.GraphTable.from_edges(src, dst, times=src + dst, edge_ids=True, memory=ep.Reservation("cpu"))
        graph.save(tmp_path / "graph")
        return (tmp_path / "graph").read_bytes()

    def with_wasteful_rivals(candidates, parameter, widths):
        class Rivalled(candidates):
            def candidates(self, *arguments, **keywords):
                proposed = super().candidates(*arguments, **keywords)
                codec, parameters = proposed[0]
                rivals = [(codec, parameters | {parameter: width}) for width in widths]
                return [*rivals[:place], *proposed, *rivals[place:]]

        monkeypatch.setattr(_encode, candidates.__name__, Rivalled)

    unrivalled = saved()
    with_wasteful_rivals(_encode.ListCandidates, "degree_order", [20, 30])
    with_wasteful_rivals(_encode.ColumnCandidates, "base_width", [64, 40])
    assert saved() == unrivalled


def test_neighbours_on_either_side_of_their_row_decode(memory):
    """Local edges make the encoder code first neighbours as differences from the row."""
    rng = np.random.default_rng(0)
    src = np.repeat(np.arange(5000), 3)
    dst = (src + rng.integers(-20, 20, len(src))) % 5000
    graph = ep.GraphTable.from_edges(src, dst, memory=memory)
    assert lists_of(graph, range(5000)) == np.sort(dst.reshape(-1, 3)).tolist()
    assert 8 * graph.footprint()["lists"] / len(src) < 9  # Plain indices would take 13 bits.


@pytest.mark.parametrize("keys", [range(5, 300), range(2**64 - 70, 2**64), range(2**63 - 3, 2**63 + 3)])
def test_consecutive_keys_cost_nothing(memory, keys):
    graph = ep.GraphTable.from_edges(list(keys), list(keys)[::-1], memory=memory)
    assert graph.footprint()["keys"] == 0
    assert patterns(graph.keys()) == list(keys)
    assert graph.contains([keys[0] - 1, keys[0], keys[-1], keys.stop % 2**64]).tolist() == [False, True, True, False]


def test_sizes_on_random_input():
    rng = np.random.default_rng(0)
    nodes, edges = 50_000, 1_000_000
    keys = rng.integers(2**64, size=nodes, dtype=np.uint64)
    graph = ep.GraphTable.from_edges(*keys[rng.integers(nodes, size=(2, edges))], memory=ep.Reservation("cpu"))
    footprint = graph.footprint()
    assert footprint["row_index"] <= 3 * nodes
    assert footprint["keys"] < 7.2 * nodes
    assert 8 * footprint["lists"] / edges < np.log2(nodes * nodes / edges) + 2.6  # Elias-Fano's bound, and headers.


@pytest.mark.parametrize("seed", range(40))
def test_the_estimate_is_an_upper_bound(seed):
    rng = np.random.default_rng(seed)
    nodes, degree = int(10 ** rng.uniform(0, 5)), int(rng.choice([1, 2, 20, 64, 65, 129, 5000]))
    rows = rng.integers(nodes, size=int(10 ** rng.uniform(0, 5)) // degree + 1)
    src = np.repeat(rows, degree)
    dst = rng.integers(nodes, size=len(src)) if seed % 2 else numbers(rng, len(src), nodes).astype(np.int64)
    direction, memory = ["out", "in", "both"][seed % 3], ep.Reservation("cpu")
    dense = ep.GraphTable.from_edges(src, dst, num_nodes=nodes, direction=direction, memory=memory)
    assert dense.nbytes <= ep.GraphTable.estimate_nbytes(nodes, len(src), direction=direction)
    keys = rng.integers(2**64, size=nodes, dtype=np.uint64)
    sparse = ep.GraphTable.from_edges(keys[src], keys[dst], nodes=keys, direction=direction, memory=memory)
    assert sparse.nbytes <= ep.GraphTable.estimate_nbytes(nodes, len(src), direction=direction, sparse_keys=True)


def test_the_estimate_is_close_for_a_graph_without_locality():
    src, dst = np.random.default_rng(0).integers(20_000, size=(2, 600_000))
    graph = ep.GraphTable.from_edges(src, dst, num_nodes=20_000, memory=ep.Reservation("cpu"))
    assert ep.GraphTable.estimate_nbytes(20_000, 600_000) < 1.25 * graph.nbytes
