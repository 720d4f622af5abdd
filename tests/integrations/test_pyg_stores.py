"""Tables with sparse keys, through GraphStore and FeatureStore."""

import pickle

import numpy as np
import pandas as pd
import pytest

import edgepack as ep
from support.pyg import BOUGHT, BUYS, Data, fields, geometric, plain_data, pyg, torch, typed_data

SPARSE = {
    "int64": np.arange(24) * 2**40 + 7,
    "uint64": np.arange(24, dtype=np.uint64) * np.uint64(2**59 + 2**57) + np.uint64(7),  # The last ones pass 2^63.
}
each_key_type = pytest.mark.parametrize("keys", SPARSE.values(), ids=SPARSE)


def pair_of(data, keys, memory, through=lambda table: table):
    """The stores of ``data``, in which node i of any type has the key ``keys[i]``."""
    options = {"direction": "in", "edge_ids": True, "memory": memory}
    if isinstance(data, Data):
        columns = {"weights": data.edge_weight, "times": data.edge_time}
        graph = ep.GraphTable.from_edges(*keys[data.edge_index.numpy()], nodes=keys, **columns, **options)
        tables = {
            "x": ep.FeatureTable(graph, data.x),
            "edge_attr": ep.FeatureTable(graph, data.edge_attr, edge_type=True),
        }
    else:
        edges = {kind: keys[store.edge_index.numpy()] for kind, store in data.edge_items()}
        nodes = {kind: keys[: store.num_nodes] for kind, store in data.node_items()}
        columns = {"weights": data.collect("edge_weight"), "times": data.collect("edge_time")}
        graph = ep.TypedGraph.from_edges(edges, nodes=nodes, **columns, **options)
        tables = {(kind, "x"): ep.FeatureTable(graph, data[kind].x, node_type=kind) for kind in nodes}
        tables |= {(kind, "edge_attr"): ep.FeatureTable(graph, data[kind].edge_attr, edge_type=kind) for kind in edges}
    graph, tables = through(graph), {name: through(table) for name, table in tables.items()}
    return pyg.FeatureStore(graph, tables), pyg.GraphStore(graph)


def check_alike(from_stores, from_data, keys):
    """The same draws, with keys for ids."""
    epochs = []
    for loader in from_stores, from_data:
        torch.manual_seed(0)
        epochs.append([fields(batch) for batch in loader])
    assert epochs[0]
    for found, expected in zip(*epochs, strict=True):
        for (kind, name), value in list(expected.items()):
            if name in ("y", "time", "edge_weight", "edge_time"):
                del expected[kind, name]
            elif name == "n_id":
                expected[kind, name] = getattr(torch, keys.dtype.name), keys[value[1]].tolist()
                expected[kind, "num_nodes"] = len(value[1])
        assert found == expected


@pytest.mark.parametrize(
    "options",
    [
        {"transform_sampler_output": lambda out: out},
        {"weight_attr": "edge_weight", "time_attr": "edge_time", "input_time": torch.tensor([20, 9, 30])},
        {"subgraph_type": "induced"},
        {"subgraph_type": "bidirectional"},
    ],
    ids=["transformed", "weights and time", "induced", "bidirectional"],
)
@pytest.mark.parametrize("kind", [None, "user"])
@pytest.mark.filterwarnings("ignore:Cannot convert to bidirectional")
def test_batches_are_those_of_the_same_graph_as_data(kind, options, memory):
    data, keys, seeds = typed_data() if kind else plain_data(), SPARSE["uint64"], [13, 0, 5]
    from_stores = pyg.NeighborLoader(pair_of(data, keys, memory), [2, 2], (kind, keys[seeds]), batch_size=3, **options)
    check_alike(
        from_stores, pyg.NeighborLoader(data, [2, 2], (kind, seeds), batch_size=3, memory=memory, **options), keys
    )


@each_key_type
@pytest.mark.parametrize("kind", [None, "user"])
def test_saved_tables_with_every_node_or_a_mask(kind, keys, tmp_path):
    def saved(table):
        table.save(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.ep")
        return ep.load(path, memory=memory)

    data, memory = typed_data() if kind else plain_data(), ep.Reservation("cpu")
    pair = pair_of(data, keys, memory, saved)
    for seeds in kind, (kind, torch.arange(14 if kind else 24) % 2 > 0):
        loaders = (pyg.NeighborLoader(each, [2, 2], seeds, batch_size=9, device="cpu") for each in (pair, data))
        check_alike(*loaders, keys)


@each_key_type
@pytest.mark.parametrize("mode", ["binary", "triplet"])
@pytest.mark.parametrize("edge_type", [None, BUYS], ids=str)
def test_negatives_are_nodes_of_the_table(edge_type, mode, keys, memory):
    data, links = typed_data() if edge_type else plain_data(), np.array([[13, 2], [0, 10]])
    options = {"neg_sampling": (mode, 9), "batch_size": 2, "disjoint": True}
    from_stores = pyg.LinkNeighborLoader(pair_of(data, keys, memory), [2], (edge_type, keys[links]), **options)
    check_alike(from_stores, pyg.LinkNeighborLoader(data, [2], (edge_type, links), device="cpu", **options), keys)


def test_links_between_any_keys(memory):
    graph = ep.GraphTable.from_edges([2**64 - 1, 2**63], [0, 2**64 - 1], direction="both", memory=memory)
    links = [[2**63, 0], [2**64 - 1, 2**63]]
    (batch,) = pyg.LinkNeighborLoader((pyg.FeatureStore(graph), pyg.GraphStore(graph)), [-1], links, batch_size=2)
    assert batch.n_id.cpu().numpy()[batch.edge_label_index.cpu().numpy()].tolist() == links
    assert (batch.num_nodes, batch.num_edges, "e_id" in batch) == (3, 4, False)


@pytest.mark.parametrize("kind", [None, "user"])
def test_pygs_own_loaders_take_the_stores(kind, memory):
    data, keys = typed_data() if kind else plain_data(), SPARSE["int64"]
    pair, seeds = pair_of(data, keys, memory), torch.from_numpy(keys[:3])
    sampler, links = pyg.NeighborSampler(pair, [2, 2]), (kind and BUYS, torch.stack([seeds, seeds]))
    for loader in (
        geometric.loader.NodeLoader(pair, sampler, (kind, seeds) if kind else seeds),
        geometric.loader.LinkLoader(pair, sampler, links, neg_sampling="binary"),
    ):
        assert len(loader) == 3
        for batch in loader:
            found, whole = (batch[kind], data[kind]) if kind else (batch, data)
            assert torch.equal(found.x.cpu(), whole.x[found.n_id.cpu() >> 40])


def test_another_feature_store_is_asked_by_key(memory):
    class Digits(geometric.data.FeatureStore):
        _put_tensor = _remove_tensor = _get_tensor_size = None

        def get_all_tensor_attrs(self):
            return [geometric.data.TensorAttr(None, "x")]

        def _get_tensor(self, attr):
            return attr.index % 10

    store = pyg.GraphStore(ep.GraphTable.from_edges([104], [27], direction="in", memory=memory))
    assert next(iter(pyg.NeighborLoader((Digits(), store), [1], [27]))).x.tolist() == [7, 4]


def test_a_reverse_relation_shares_its_edge_table(memory):
    edges = {BUYS: ([5, 6], [9, 9])}
    graph = ep.TypedGraph.from_edges(edges, reverse=True, direction="in", edge_ids=True, memory=memory)
    prices = ep.FeatureTable(graph, [1.5, 2.5], edge_type=BUYS)
    pair = pyg.FeatureStore(graph, {(BUYS, "price"): prices, (BOUGHT, "price"): prices}), pyg.GraphStore(graph)
    (batch,) = pyg.NeighborLoader(pair, [-1, -1], ("user", [6]))
    assert (batch[BOUGHT].price.tolist(), batch[BUYS].price.tolist()) == ([2.5], [1.5, 2.5])
    assert [(attr.edge_type, attr.size) for attr in pair[1].get_all_edge_attrs()] == [(BUYS, (2, 1)), (BOUGHT, (1, 2))]


def test_a_reverse_relation_has_its_originals_attributes_unless_given_its_own(memory):
    edges = {BUYS: ([6, 5], [9, 9])}
    graph = ep.TypedGraph.from_edges(edges, reverse=True, direction="in", edge_ids=True, memory=memory)
    given = {(BOUGHT, "stars"): [7, 8], (BUYS, "stars"): [1, 2], (BUYS, "price"): [1.5, 2.5], (BOUGHT, "rank"): [3, 4]}
    store = pyg.FeatureStore(graph, given)
    for features in store, pickle.loads(pickle.dumps(store)):
        (batch,) = pyg.NeighborLoader((features, pyg.GraphStore(graph)), [-1, -1], ("user", [5]))
        assert (batch[BOUGHT].price.tolist(), batch[BOUGHT].stars.tolist()) == ([2.5], [8])
        assert (batch[BUYS].stars.tolist(), "rank" in batch[BUYS]) == ([2, 1], False)
    assert store.get_tensor(BOUGHT, "price", [1, 0]).tolist() == [2.5, 1.5]
    assert store.remove_tensor(BUYS, "price", None)
    assert {attr.attr_name for attr in store.get_all_tensor_attrs()} == {"stars", "rank"}


def test_seed_times_may_be_dates(memory):
    utc = np.array(["2024-01-01T10:00", "2024-01-01T11:00"], "datetime64[s]")
    graph = ep.GraphTable.from_edges([1, 2], [0, 0], times=utc, direction="in", memory=memory)
    pair = pyg.FeatureStore(graph), pyg.GraphStore(graph)
    times = pd.Series(pd.to_datetime(["2024-01-01 11:30", "2024-01-01 12:00"])).dt.tz_localize("Europe/Berlin")
    nodes = pyg.NeighborLoader(pair, [-1], [0, 0], input_time=times, time_attr="edge_time")
    assert [batch.n_id.tolist() for batch in nodes] == [[0, 1], [0, 1, 2]]
    links = torch.tensor([[1, 1], [0, 0]])
    links = pyg.LinkNeighborLoader(pair, [-1], links, edge_label_time=times.tolist(), time_attr="edge_time")
    assert [batch.num_edges for batch in links] == [1, 2]


def test_the_feature_store(memory):
    graph = ep.GraphTable.from_edges([30, 2**63], [10, 10], direction="in", memory=memory)
    store = pyg.FeatureStore(graph)
    store.put_tensor(torch.tensor([[3, 3], [1, 1], [6, 6]]), None, "x", [30, 10, 2**63])
    reads = [(None, [1, 3, 6]), (slice(1, None), [3, 6]), ([2**63, 10], [6, 1]), (torch.tensor([30]), [3]), (2**63, 6)]
    for index, expected in reads:
        assert store.get_tensor(None, "x", index)[..., 0].tolist() == expected
    assert (store.get_tensor_size(None, "x"), store.get_tensor_size(None, "x", [10])) == ((3, 2), (1, 2))
    with pytest.raises(ep.UnknownKeyError, match="11"):
        store.get_tensor(None, "x", [11])
    with pytest.raises(ep.InputError):
        store.update_tensor(torch.zeros(1, 2), None, "x", [10])
    assert store[None, "x", 10].tolist() == [1, 1]
    store.get_all_tensor_attrs()[0].index = [10]
    assert store.get_all_tensor_attrs() == [geometric.data.TensorAttr(None, "x")]
    assert [store.remove_tensor(None, "x", None) for _ in range(2)] == [True, False]
    assert (store.get_tensor(None, "x", None), store.get_tensor_size(None, "x")) == (None, None)


def test_what_stores_refuse():
    memory = ep.Reservation("cpu")
    graph, other = (ep.GraphTable.from_edges([1], [dst], direction="in", memory=memory) for dst in (2, 3))
    typed = ep.TypedGraph.from_edges({BUYS: ([5], [9])}, direction="in", memory=memory)
    pair = pyg.FeatureStore(graph), pyg.GraphStore(graph)
    with_edges = pyg.FeatureStore(graph, {"w": ep.FeatureTable(graph, [1], edge_type=True)}), pair[1]
    for message, attempt in [
        ("direction='in'", lambda: pyg.GraphStore(ep.GraphTable.from_edges([1], [2], memory=memory))),
        ("never decompressed", pair[1].csc),
        ("never decompressed", lambda: pyg.LinkNeighborLoader(pair, [1])),
        ("cannot be changed", lambda: pair[1].put_edge_index(None, None, "coo")),
        ("cannot be changed", lambda: pair[1].remove_edge_index(None, "coo")),
        ("another graph", lambda: pyg.FeatureStore(other, {"x": ep.FeatureTable(graph, [1, 2])})),
        ("another graph", lambda: pyg.NeighborLoader((pyg.FeatureStore(other), pair[1]), [1])),
        (
            "of 'user', not of 'item'",
            lambda: pyg.FeatureStore(typed, {("item", "x"): ep.FeatureTable(typed, [1], node_type="user")}),
        ),
        ("say which node type", lambda: pyg.FeatureStore(typed, {"x": [1]})),
        ("'w' needs a graph that was built with edge_ids", lambda: pyg.NeighborLoader(with_edges, [1])),
        ("time_attr is 'when'", lambda: pyg.NeighborLoader(pair, [1], time_attr="when")),
        ("weight_attr needs.*weights=", lambda: pyg.NeighborLoader(pair, [1], weight_attr="edge_weight")),
        ("memory is for a Data", lambda: pyg.NeighborLoader(pair, [1], memory=memory)),
        (r"data\[1\] must be", lambda: pyg.NeighborLoader((pair[0], graph), [1])),
    ]:
        with pytest.raises(ep.InputError, match=message):
            attempt()


def test_a_newcomer_is_told_what_to_pass(memory, tmp_path):
    (tmp_path / "people.csv").write_text("ann,bo\n")
    graph = ep.read_edges(tmp_path / "people.csv", header=False, direction="in", memory=memory)
    features, store = pyg.FeatureStore(graph), pyg.GraphStore(graph)
    with pytest.raises(ep.InputError, match=r"not a GraphTable; pass \(FeatureStore\(graph\), GraphStore"):
        pyg.NeighborLoader(graph, [1])
    with pytest.raises(ep.InputError, match="not a tuple of GraphStore and FeatureStore"):
        pyg.NeighborLoader((store, features), [1])
    with pytest.raises(ep.InputError, match=r"graph\.names\.encode"):
        pyg.NeighborLoader((features, store), [1], input_nodes=["bo"])
