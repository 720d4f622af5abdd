"""Files as pandas, NumPy, networkx and SciPy write them by default. None may be misread in silence."""

import io
import json
import random
import re
import shlex
import subprocess
import sys
import warnings
from collections import Counter

import numpy as np
import pytest

import edgepack as ep
from support.edges import edges_of

nx, pd, sparse, scipy_io = map(pytest.importorskip, ["networkx", "pandas", "scipy.sparse", "scipy.io"])

IDS = {
    "small": lambda rng, node: node,
    "sparse": lambda rng, node: rng.randrange(10**7),
    "huge": lambda rng, node: rng.randrange(2**53, 2**63),
    "names": lambda rng, node: rng.choice(["ann", "Zoë", "NA", "c", "a.b", "x-"]) + str(node),
    "tuples": lambda rng, node: divmod(node, 3),
}
NUMBERS = ["small", "sparse", "huge"]


class Drawn:
    """A random directed graph, in the forms from which its user might save it."""

    def __init__(self, rng, kind):
        ids = [IDS[kind](rng, node) for node in range(rng.randrange(4, 12))]
        pairs = {(rng.choice(ids), rng.choice(ids)) for _ in range(rng.randrange(25))}
        pairs |= {(ids[0], ids[1]), (ids[1], ids[2]), (ids[3], ids[0])}  # Nothing shows how a 2 by 2 array is laid out.
        pairs = rng.sample(sorted(pairs), len(pairs))
        self.edges = sorted(pairs if kind in NUMBERS else [(str(src), str(dst)) for src, dst in pairs])
        self.weights = [rng.choice([1, 2, 0.5]) for _ in pairs] if rng.random() < 0.5 else None
        self.graph = nx.DiGraph(pairs)
        self.frame = pd.DataFrame(pairs, columns=rng.choice([["source", "target"], ["user", "item"], None]))
        if self.weights:
            nx.set_edge_attributes(self.graph, dict(zip(pairs, self.weights, strict=True)), "weight")
            self.frame[2 if 0 in self.frame else "weight"] = self.weights

    def matrix(self):
        nodes = range(max(self.graph) + 1)
        self.graph.add_nodes_from(nodes)
        return nx.to_scipy_sparse_array(self.graph, nodes)


# The file's name, the kinds of ids that it can hold, and how it is written.
WRITERS = {
    "to_csv": ("a.csv", IDS, lambda drawn, path: drawn.frame.to_csv(path)),
    "to_string": ("a.txt", IDS, lambda drawn, path: drawn.frame.to_string(path)),
    "to_json": ("a.json", IDS, lambda drawn, path: drawn.frame.to_json(path)),
    "to_pickle": ("a.pkl", IDS, lambda drawn, path: drawn.frame.to_pickle(path)),
    "to_parquet": (
        "a.parquet",
        [*NUMBERS, "names"],
        lambda drawn, path: drawn.frame.rename(columns=str).to_parquet(path),
    ),
    "savetxt": ("a.txt", NUMBERS, lambda drawn, path: np.savetxt(path, drawn.frame)),
    "savetxt of an edge_index": ("a.txt", NUMBERS, lambda drawn, path: np.savetxt(path, np.transpose(drawn.edges))),
    "savetxt of a matrix": ("a.txt", ["small"], lambda drawn, path: np.savetxt(path, drawn.matrix().toarray())),
    "save": ("a.npy", [*NUMBERS, "names"], lambda drawn, path: np.save(path, drawn.frame.to_numpy())),
    "save of an edge_index": ("a.npy", NUMBERS, lambda drawn, path: np.save(path, np.transpose(drawn.edges))),
    "save of a matrix": ("a.npy", ["small"], lambda drawn, path: np.save(path, drawn.matrix().toarray())),
    "savez": ("a.npz", NUMBERS, lambda drawn, path: np.savez(path, drawn.edges)),
    "write_edgelist": ("a.txt", IDS, lambda drawn, path: nx.write_edgelist(drawn.graph, path)),
    "write_weighted_edgelist": ("a.txt", IDS, lambda drawn, path: nx.write_weighted_edgelist(drawn.graph, path)),
    "write_adjlist": ("a.adjlist", IDS, lambda drawn, path: nx.write_adjlist(drawn.graph, path)),
    "write_adjlist as .txt": ("a.txt", IDS, lambda drawn, path: nx.write_adjlist(drawn.graph, path)),
    "write_multiline_adjlist": ("a.adjlist", IDS, lambda drawn, path: nx.write_multiline_adjlist(drawn.graph, path)),
    "write_pajek": ("a.net", IDS, lambda drawn, path: nx.write_pajek(drawn.graph, path)),
    "write_gml": ("a.gml", IDS, lambda drawn, path: nx.write_gml(drawn.graph, path)),
    "save_npz": ("a.npz", ["small"], lambda drawn, path: sparse.save_npz(path, drawn.matrix())),
    "mmwrite": ("a.mtx", ["small"], lambda drawn, path: scipy_io.mmwrite(path, drawn.matrix())),
}
# These must be read right, without a word, if their ids are small integers.
USUAL = {"to_parquet", "savetxt", "save", "save of an edge_index", "write_edgelist", "write_weighted_edgelist"}
USUAL |= {"write_adjlist", "save_npz", "mmwrite"}


def read(path, **options):
    return edges_of(ep.read_edges(path, memory=ep.Reservation("cpu"), **options))


def outcome(path, expected):
    """A user who is asked whether there is a header gives the true answer."""
    with warnings.catch_warnings(action="error", category=ep.EdgepackWarning):
        try:
            try:
                edges = read(path)
            except ep.InputError as error:
                if "may be a header or an edge" not in str(error):
                    raise
                edges = read(path, header=path.parent.name.startswith("to_"))
        except (ep.InputError, ep.EdgepackWarning) as error:
            return type(error).__name__
    return "right" if edges == expected else f"wrong: {path.read_bytes()[:500]}"


@pytest.mark.parametrize("writer", WRITERS)
def test_no_file_is_misread_in_silence(tmp_path, writer):
    (name, kinds, write), rng = WRITERS[writer], random.Random(writer)
    (folder := tmp_path / writer).mkdir()
    outcomes = Counter()
    for kind in list(kinds) * (20 // len(kinds)):
        write(drawn := Drawn(rng, kind), folder / name)
        expected = [(src + 1, dst + 1) for src, dst in drawn.edges] if writer == "mmwrite" else drawn.edges
        outcomes[kind, outcome(folder / name, expected)] += 1
    assert {result for _, result in outcomes} <= {"right", "InputError", "EdgepackWarning"}
    if writer in USUAL:
        assert outcomes["small", "right"] >= 20 // len(kinds) - 1  # A first edge may count the rows by chance.


def npz_of(matrix=None, **changes):
    sparse.save_npz(file := io.BytesIO(), sparse.csr_array(np.eye(2)) if matrix is None else matrix)
    arrays = dict(np.load(io.BytesIO(file.getvalue()))) | changes
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize("layout", ["csr_array", "csc_matrix", "coo_array"])
def test_scipys_npz(table, given, tmp_path, layout, monkeypatch):
    monkeypatch.setattr("edgepack.io._sparse.ROWS", 2)
    weights = {(0, 4): 0.5, (2, 0): 2.0, (2, 1): 3.0, (2, 2): 4.0, (3, 0): 5.0}
    matrix = getattr(sparse, layout)((list(weights.values()), np.transpose(list(weights))), shape=(4, 6))
    sparse.save_npz(file := io.BytesIO(), matrix)
    for name in "a.npz", "nameless":
        graph = table(file.getvalue(), name, weights=2)
        assert (edges_of(graph), graph.keys().tolist()) == (list(weights), list(range(6)))
        order = sorted(weights, key=lambda pair: pair[::-1]) if layout == "csc_matrix" else weights
        assert given("weights").tolist() == [weights[pair] for pair in order]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: npz_of(sparse.dia_array(np.eye(2))), r"save it as matrix\.tocsr"),
        (lambda: npz_of(indptr=[0, 2, 1]), "'indptr' .* should rise from 0 to 2"),
        (lambda: npz_of(indices=[0, 2]), "row 2: the id 2 is out of range"),
        (lambda: npz_of(indices=np.array([0, None])), "pickled objects"),
        (lambda: npz_of(data=[1.0]), "differ in length"),
        (lambda: npz_of(shape=[2, 4 * 10**9]), "far more than a file of this size can name"),
        (lambda: npz_of()[:-30], "cannot read .* as SciPy's"),
        (lambda: np.savez(file := io.BytesIO(), edges=[1]) or file.getvalue(), "holds the arrays 'edges', and not"),
    ],
)
def test_a_wrong_npz_is_explained(table, content, message):
    with pytest.raises(ep.InputError, match=message):
        table(content(), "a.npz", weights=2)


def test_a_changed_byte_of_an_npz_raises_nothing_but_input_errors(table):
    sparse.save_npz(file := io.BytesIO(), sparse.csr_array(np.eye(2)))
    rng, refused = random.Random(0), 0
    for _ in range(100):
        damaged = bytearray(file.getvalue())
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        try:
            assert edges_of(table(bytes(damaged), "a.npz")) == [(0, 0), (1, 1)]
        except ep.InputError:
            refused += 1
    assert refused > 10


EDGES = [(0, 1), (1, 2), (2, 0), (2, 3)]
FRAME = pd.DataFrame(EDGES, columns=["a", "b"])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("Pajek", lambda _, path: path.write_text("*Vertices 5\n*Edges\n0 1\n1 2\n2 0\n2 3\n")),
        ("Pajek", lambda _, path: path.write_text('% A\n*vertices 1\n1 "a"\n*Arcs\n0 1\n1 2\n*Arcs\n2 0\n2 3\n')),
        ("GML", nx.write_gml),
        ("GraphML", nx.write_graphml),
        ("GEXF", nx.write_gexf),
        ("DIMACS", lambda _, path: path.write_text("c A\np max 4 4\nn 1 s\na 0 1 5\na 1 2 5\na 2 0 5\na 2 3 5\n")),
        ("JSON", lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="links")))),
        ("JSON", lambda _, path: path.write_text(json.dumps(EDGES, indent=1))),
        ("JSON", lambda _, path: FRAME.to_json(path)),
        ("JSON", lambda _, path: FRAME.to_json(path, orient="records")),
        ("JSON lines", lambda _, path: FRAME.to_json(path, orient="records", lines=True)),
    ],
)
def test_other_graph_formats_are_named_with_a_conversion_that_works(tmp_path, monkeypatch, name, write):
    write(nx.DiGraph(EDGES), path := tmp_path / "ann's {graph}.txt")
    with pytest.raises(ep.InputError, match=f"is (a )?{name}.*, which edgepack does not read") as error:
        read(path, header=True)
    _, command, advice = str(error.value).split("`")
    if (words := shlex.split(command))[0] == "python":
        monkeypatch.setattr(sys, "argv", ["-c", *words[3:]])
        with warnings.catch_warnings(action="ignore", category=ResourceWarning):
            exec(words[2], {})
    else:
        subprocess.run(command, shell=True, check=True)
    options = {keyword: json.loads(value.lower()) for keyword, value in re.findall(r'(\w+)=("\w+"|True)', advice)}
    assert read(f"{path}.edges", **options) == EDGES


def test_dot_is_named_and_names_like_its_keywords_are_not(table):
    with pytest.raises(ep.InputError, match=r"is DOT, .*read_dot"):
        table("digraph G {\na -> b;\n}\n", header=False)
    assert table("Version 1,Version 2\r\n" * 100 + "graph,tree\r\n", header=False).num_edges == 101
