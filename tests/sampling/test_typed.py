import numpy as np
import pytest

import edgepack as ep
from support import oracle, shop
from support.oracle import contents, patterns
from support.shop import BOUGHT, BUYS, FOLLOWS, KEYS, TAGS

FANOUTS = [
    {BUYS: [3, 2, 2], BOUGHT: [2, 2, 0], FOLLOWS: [1, 0, 2], TAGS: [2, 2, 2]},
    {BUYS: [-1, 1], BOUGHT: [40, -1]},
]
OPTIONS = [{}, {"revisit": True, "replace": True}, {"weighted": True, "disjoint": True}, {"temporal": "last"}]


@pytest.mark.parametrize("direction", ["out", "in"])
@pytest.mark.usefixtures("either_policy")
@pytest.mark.parametrize("fanouts", FANOUTS, ids=["small", "wide"])
@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options))
def test_batches_match_the_oracle(memory, direction, fanouts, options):
    sampler = ep.NeighborSampler(shop.build(memory, direction), fanouts, batch_size=3, **options)
    for seeds in {"item": KEYS["item"][[0, 9]], "user": [3, 0, 3]}, {"item": KEYS["item"][:2]}, {}:
        times = {kind: [20, 7.25, 40][: len(keys)] for kind, keys in seeds.items()} if "temporal" in options else None
        batch = sampler.sample(seeds, seed_times=times, random_seed=4)
        everyone = dict.fromkeys(KEYS, ())
        expected = oracle.sample(
            shop.relations(fanouts, direction),
            everyone | seeds,
            4,
            seed_times=everyone | (times or {}),
            edge_ids=True,
            **options,
        )
        assert contents(batch) == expected
        assert memory.report().owners["NeighborSampler 1 batches"] <= sampler.max_batch_bytes
        for kind, keys in KEYS.items():
            assert patterns(np.sort(keys)[batch.indices[kind].numpy()]) == expected["nodes"][kind]
        del batch


def test_sharded_and_attached_graphs_give_the_same_batch(gpus):
    graph = shop.build(ep.Reservation(gpus(2)))
    graphs = shop.build(ep.Reservation("cpu")), graph, ep.attach(graph.share())
    batches = [
        contents(ep.NeighborSampler(g, [3, 3], weighted=True).sample({"user": [0, 1]}, random_seed=0)) for g in graphs
    ]
    assert batches[0] == batches[1] == batches[2]
    assert graphs[2].edge_types == [BUYS, FOLLOWS, TAGS, BOUGHT]


def test_each_type_has_its_own_keys_stored_once(memory):
    graph = shop.build(memory)
    assert graph.num_nodes == dict.fromkeys(KEYS, 60)
    assert graph.num_edges == {BUYS: 700, FOLLOWS: 300, TAGS: 0, BOUGHT: 700}
    alone = [ep.GraphTable.from_edges([], [], nodes=keys, memory=memory).footprint()["keys"] for keys in KEYS.values()]
    assert graph.footprint()["keys"] == sum(alone)
    assert [graph.contains([5, 7, 70], kind).tolist() for kind in ("user", "tag")] == [[1, 1, 0], [0, 1, 1]]
    assert (graph.keys("item").dtype, graph.keys("tag", 1, 3).tolist()) == (np.uint64, [7, 14])
    assert graph.keys_at(graph.index(KEYS["item"], "item"), "item").tolist() == KEYS["item"].tolist()


@pytest.mark.parametrize("direction", ["out", "in"])
def test_queries_match_the_oracle(memory, direction):
    graph = shop.build(memory, direction)
    for name, (rows, _, reference, _) in shop.relations({BUYS: []}, direction).items():
        lists = [reference.lists[key] for key in patterns(KEYS[rows])]
        assert graph.degree(KEYS[rows], name).tolist() == list(map(len, lists))
        assert patterns(graph.neighbors(KEYS[rows], name[1])[1]) == [key for row in lists for key in row]
    users, items = shop.EDGES[BUYS]
    bought = set(zip(users.tolist(), items.tolist(), strict=True))
    expected = [pair in bought for pair in zip(users.tolist(), items[::-1].tolist(), strict=True)]
    assert graph.has_edges(users, items[::-1], BUYS).tolist() == expected
    assert graph.has_edges(items[::-1], users, BOUGHT).tolist() == expected


def test_options_may_differ_by_type(memory):
    edges = {BUYS: ([1, 1], [4, 4]), FOLLOWS: np.array([[1, 1], [2, 2]])}
    graph = ep.TypedGraph.from_edges(
        edges,
        reverse={"buys": "bought"},
        direction={FOLLOWS: "both"},
        dedupe={BUYS: True},
        edge_ids={FOLLOWS: True},
        num_nodes={"item": 9, "shop": 2},
        memory=memory,
    )
    assert graph.num_nodes == {"user": 2, "item": 9, "shop": 2}
    assert graph.num_edges == {BUYS: 1, FOLLOWS: 4, ("item", "bought", "user"): 1}
    assert list(ep.NeighborSampler(graph, [1]).sample({"user": [1]}).edge_ids) == [FOLLOWS]


def test_dates_take_the_finest_unit_of_any_relation(memory):
    times = {BUYS: np.array(["2020-01-02"], "datetime64[D]"), FOLLOWS: np.array(["2020-01-01T12"], "datetime64[h]")}
    graph = ep.TypedGraph.from_edges({BUYS: ([1], [4]), FOLLOWS: ([1], [2])}, times=times, memory=memory)
    batch = ep.NeighborSampler(graph, [1], temporal="last").sample({"user": [1]}, seed_times=times[FOLLOWS])
    assert batch.edges_per_hop == {BUYS: [0], FOLLOWS: [1]}


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ({("a", "b"): ([], [])}, {}, "an edge type must be three strings"),
        ({BUYS: [1, 2, 3]}, {}, r"must be a pair, \(src, dst\)"),
        ({BUYS: ([1], [2, 3])}, {}, r"src\[\('user', 'buys', 'item'\)\] has 1 entries"),
        ({BUYS: ([1], [2])}, {"num_nodes": {"item": 2}}, r"dst\[.*\]\[0\] is 2, but with num_nodes=2"),
        ({BUYS: ([1], [2])}, {"direction": "both"}, "needs one node type"),
        ({BUYS: ([1], [2])}, {"weights": [1]}, "weights must be a mapping"),
        ({BUYS: ([1], [2])}, {"weights": {BUYS: [-1]}}, r"weights\[.*'buys'.*\]\[0\] is -1"),
        ({BUYS: ([1], [2])}, {"times": {TAGS: [1]}}, r"unknown edge type .*'has'.* the graph has \('user', 'buys'"),
        ({BUYS: ([1], [2]), BOUGHT: ([], [])}, {"reverse": True}, "which exists"),
        ({}, {}, "at least one type"),
    ],
)
def test_bad_graphs_are_refused(edges, options, message):
    with pytest.raises(ep.InputError, match=message):
        ep.TypedGraph.from_edges(edges, memory=ep.Reservation("cpu"), **options)


def test_unknown_types_are_refused_with_the_known_ones(memory):
    graph = ep.TypedGraph.from_edges({BUYS: ([1], [2]), FOLLOWS: ([1], [1])}, weights={BUYS: [1]}, memory=memory)
    sampler = ep.NeighborSampler(graph, {BUYS: [1]}, weighted=True)
    for call, message in [
        (lambda: sampler.sample({"usr": [1]}), "unknown node type 'usr'; the graph has 'user', 'item'"),
        (lambda: sampler.sample([1]), "say which node type; the graph has 'user', 'item'"),
        (lambda: graph.degree([1], "sells"), r"unknown edge type 'sells'; the graph has \('user', 'buys', 'item'\)"),
        (lambda: ep.NeighborSampler(graph, {TAGS: [1]}), "unknown edge type"),
        (lambda: ep.NeighborSampler(graph, {BUYS: [1], FOLLOWS: [1, 1]}), r"lengths \[1, 2\]"),
        (lambda: ep.NeighborSampler(graph, [1], weighted=True), "'follows', 'user'.* was built without weights="),
    ]:
        with pytest.raises(ep.InputError, match=message):
            call()
    with pytest.raises(ep.UnknownKeyError, match=r"seeds\['item'\]\[1\] is 1,"):
        sampler.sample({"user": [1], "item": [2, 1]})
    assert memory.used == graph.nbytes


def test_features_follow_a_typed_link_batch(memory):
    graph, (users, items) = shop.build(memory), shop.EDGES[BUYS]
    batch = ep.LinkSampler(graph, [3, 3], negatives=ep.Negatives(1), edge_type=BUYS).sample(users[:5], items[:5])
    own_keys = ep.FeatureTable(graph, KEYS["item"], keys=KEYS["item"], node_type="item")
    assert own_keys.gather(batch).tolist() == batch.nodes["item"].tolist()
    buyers = ep.FeatureTable(graph, users, edge_type=BUYS)
    assert buyers.gather(batch).tolist() == batch.nodes["user"].numpy()[batch.center[BUYS].numpy()].tolist()
    with pytest.raises(ep.InputError, match="graph"):
        own_keys.gather(ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=memory), [1]).sample([1]))


def test_a_graph_may_have_no_relation_and_its_types_are_named_once(memory):
    graph = ep.TypedGraph.from_edges({}, num_nodes={"user": 3}, memory=memory)
    sampler = ep.NeighborSampler(graph, [2])
    assert sampler.sample({"user": [2]}).nodes_per_hop == {"user": [1, 0]}
    with pytest.raises(ep.InputError, match="a node type must be a str, not None"):
        sampler.sample({None: [0, 0], "user": [1]})
    with pytest.raises(ep.InputError, match="seed_times has 'usr', but the seeds are of 'user'"):
        sampler.sample({"user": [1]}, seed_times={"usr": [1]})
    with pytest.raises(ep.InputError, match="fanouts must be a list"):
        ep.NeighborSampler(graph, np.array(3))


@pytest.mark.parametrize("name", ["rev_buys", "bought_by"])
def test_a_reverse_without_times_gets_a_warning_if_it_is_followed(name):
    edges = {("user", "buys", "item"): ([1, 1], [2, 3]), ("item", name, "user"): ([2, 3], [1, 1])}
    graph = ep.TypedGraph.from_edges(edges, times={"buys": [5, 99]}, direction="in")
    ep.NeighborSampler(graph, {"buys": [-1]}, temporal="uniform")
    with pytest.warns(ep.EdgepackWarning, match="that shows the future"):
        ep.NeighborSampler(graph, [-1], temporal="uniform")
