"""A small table of every kind and codec, with what it must hold, worked out from its inputs alone.

tests/table/golden has these as saved files, so an input here must never change. Add new specimens instead.
"""

from collections.abc import Callable
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

import edgepack as ep
from edgepack.table._names import Names
from support.oracle import Oracle, patterns, splitmix


class Specimen(NamedTuple):
    build: Callable  # Takes a reservation.
    check: Callable  # Takes a table.


def draws(seed, count, bound=2**64):
    """Not NumPy's, whose streams may change."""
    return [splitmix(seed, i) % bound for i in range(count)]


def check_relation(graph, oracle, edge_type=None, *, edge_ids=False):
    """Lists, and each column through the samplers that read it."""
    typed = () if edge_type is None else (edge_type,)
    keys = [key for key in oracle.keys if oracle.edges(key)]
    offsets, found = (array.tolist() for array in graph.neighbors(keys, *typed))
    assert [sorted(patterns(found[a:b])) for a, b in pairwise(offsets)] == [
        sorted(neighbor for neighbor, _ in oracle.edges(key)) for key in keys
    ]
    assert (graph.num_edges[edge_type] if typed else graph.num_edges) == oracle.num_edges
    if not edge_ids:
        return
    seed_type = typed and edge_type[2 if graph.direction[edge_type] == "in" else 0]

    def ids(fanout, seed_time=None, **options):
        sampler = ep.NeighborSampler(graph, {edge_type: [fanout]} if typed else [fanout], **options)
        times = None if seed_time is None else [seed_time] * len(keys)
        if typed:
            return (
                sampler.sample({seed_type: keys}, seed_times=times and {seed_type: times}).edge_ids[edge_type].tolist()
            )
        return sampler.sample(keys, seed_times=times).edge_ids.tolist()

    rows = [row for key in keys for _, row in oracle.edges(key)]
    assert ids(-1) == rows
    if oracle.weights is not None:
        assert sorted(ids(-1, weighted=True)) == sorted(row for row in rows if oracle.weights[row])
    for time in [] if oracle.times is None else sorted(oracle.times)[:: len(oracle.times) // 4]:
        assert sorted(ids(-1, time, temporal="uniform")) == sorted(row for row in rows if oracle.times[row] <= time)


# Consecutive keys from 1000, and near neighbours, which are coded from the row's own index.
RING = (
    [1000 + i for i in range(150) for _ in range(i % 4)],
    [1000 + (i + j) % 150 for i in range(150) for j in range(i % 4)],
)
ORACLES = {"ring": [Oracle(*RING)]}  # Of each relation.


def ring(memory):
    return ep.GraphTable.from_edges(*RING, nodes=range(1000, 1150), memory=memory)


def check_ring(graph):
    assert (type(graph), graph.direction, graph.key_dtype, graph.names) == (ep.GraphTable, "out", np.int64, None)
    assert graph.keys().tolist() == list(range(1000, 1150))
    check_relation(graph, *ORACLES["ring"])


# Any 64-bit keys, rows of several blocks, and every column.
KEYS = np.array([0, 2**64 - 1, *draws(1, 68)], np.uint64)
HUBS = KEYS[draws(2, 420, 70)], KEYS[[3] * 129 + [5] * 65 + [7] * 64 + draws(3, 162, 60)]
WEIGHTS, SECONDS = draws(4, 420, 5), [1_700_000_000 + 60 * minute for minute in draws(5, 420, 300)]
ORACLES["hubs"] = [Oracle(*HUBS, direction="in", nodes=KEYS, weights=WEIGHTS, times=SECONDS)]


def hubs(memory):
    columns = {"weights": WEIGHTS, "times": np.array(SECONDS, "datetime64[s]"), "edge_ids": True}
    return ep.GraphTable.from_edges(*HUBS, direction="in", nodes=KEYS, memory=memory, **columns)


def check_hubs(graph):
    (oracle,) = ORACLES["hubs"]
    assert (graph.direction, graph.key_dtype, graph.keys().tolist()) == ("in", np.uint64, sorted(KEYS.tolist()))
    assert graph.max_degree == max(len(oracle.edges(key)) for key in oracle.keys)
    check_relation(graph, oracle, edge_ids=True)
    batch = ep.NeighborSampler(graph, [4], weighted=True).sample(KEYS[:9], random_seed=0)
    assert batch.edge_ids.tolist() == oracle.sample(KEYS[:9].tolist(), [4], 0, weighted=True, edge_ids=True)["edge_ids"]
    dates = np.array([SECONDS[0]], "datetime64[s]").astype("datetime64[ms]")
    batch = ep.NeighborSampler(graph, [-1], temporal="last").sample(KEYS[3:4], seed_times=dates)
    assert sorted(batch.edge_ids.tolist()) == sorted(
        row for _, row in oracle.edges(KEYS[3]) if SECONDS[row] <= SECONDS[0]
    )


NAMES = sorted(["", "007", "7", "Zoë", "a\tb", "123456789012345678901", "東京", "😀"], key=str.encode)


def as_names(names):
    text = [name.encode() for name in names]
    offsets = np.cumsum([0, *map(len, text)], dtype=np.int64)
    return Names(offsets, np.frombuffer(b"".join(text), np.uint8))


def with_names(graph, names):
    return ep.GraphTable(graph._header, graph._storage, {"": as_names(names)})


def names_of(graph):
    offsets, text = graph.names._offsets.tolist(), graph.names._text.tobytes()
    return [text[a:b].decode() for a, b in pairwise(offsets)]


def named(memory):
    return with_names(
        ep.GraphTable.from_edges([0, 7, 3], [7, 2, 3], direction="both", num_nodes=8, memory=memory), NAMES
    )


def check_named(graph):
    assert (names_of(graph), graph.direction) == (NAMES, "both")
    check_relation(graph, Oracle([0, 7, 3], [7, 2, 3], direction="both"))


BUYS, BOUGHT = ("user", "buys", "ítem"), ("ítem", "rev_buys", "user")
KNOWS, TAGS = ("user", "knows", "user"), ("ítem", "has/a", "tag")
ITEMS = [-9, -1, 0, 5, 2**40, 2**62]
SHOP = {
    BUYS: (draws(6, 90, 12), [ITEMS[i] for i in draws(7, 90, 6)]),
    KNOWS: (draws(8, 40, 12), draws(9, 40, 12)),
    TAGS: ([], []),
}
PRICES = [price + 1 for price in draws(10, 90, 1000)]
TIMES = {BUYS: [(time - 50) / 7 for time in draws(11, 90, 100)], KNOWS: [time - 9 for time in draws(12, 40, 20)]}
ORACLES["shop"] = [
    Oracle(*SHOP[BUYS], direction="in", weights=PRICES, times=TIMES[BUYS]),
    Oracle(*SHOP[KNOWS], direction="both", dedupe=True, times=TIMES[KNOWS]),
    Oracle([], []),
    Oracle(*SHOP[BUYS][::-1], direction="in", weights=PRICES, times=TIMES[BUYS]),
]


def shop(memory):
    options = {"reverse": {BUYS: True}, "direction": {BUYS: "in", KNOWS: "both"}, "dedupe": {KNOWS: True}}
    columns = {"weights": {BUYS: PRICES}, "times": TIMES, "edge_ids": {BUYS: True, KNOWS: True}}
    return ep.TypedGraph.from_edges(SHOP, num_nodes={"user": 12, "lone": 3}, memory=memory, **options, **columns)


def check_shop(graph):
    assert graph.num_nodes == {"user": 12, "ítem": 6, "tag": 0, "lone": 3}
    assert graph.direction == {BUYS: "in", KNOWS: "both", TAGS: "out", BOUGHT: "in"}
    assert graph.keys("ítem").tolist() == [0, 5, 2**40, 2**62, -9, -1]
    for name, oracle in zip(graph.edge_types, ORACLES["shop"], strict=True):
        check_relation(graph, oracle, name, edge_ids=name != TAGS)


# The widest fields: indices of 32 bits, and times of 64. Weights without times, with zeros and without.
RATES, LIKES, VIEWS = ("user", "rates", "film"), ("user", "likes", "film"), ("user", "views", "film")
FILMS = [0] * 70 + [1, 2, 2, 2], [*draws(13, 70, 2**32 - 1), 2**32 - 2, 0, 0, 2**32 - 2]
STARS = {RATES: draws(14, 74, 4), LIKES: [stars + 1 for stars in draws(15, 74, 2**31 - 1)]}
TICKS = [0, 2**64 - 1, *draws(16, 72)]
ORACLES["wide"] = [*(Oracle(*FILMS, weights=stars) for stars in STARS.values()), Oracle(*FILMS, times=TICKS)]


def wide(memory):
    columns = {"weights": STARS, "times": {VIEWS: TICKS}, "edge_ids": True}
    edges = dict.fromkeys([RATES, LIKES, VIEWS], FILMS)
    return ep.TypedGraph.from_edges(edges, num_nodes={"user": 4, "film": 2**32 - 1}, memory=memory, **columns)


def check_wide(graph):
    assert graph.num_nodes == {"user": 4, "film": 2**32 - 1}
    for name, oracle in zip(graph.edge_types, ORACLES["wide"], strict=True):
        check_relation(graph, oracle, name, edge_ids=True)


# Logs, whose ids are by rank and whose times are by id. One row is long enough for hints. The second is out of order.
SENT, READ = ("user", "sent", "user"), ("user", "read", "user")
LOG = [0 if turn % 2 else sender for turn, sender in enumerate(draws(17, 1000, 12))], draws(18, 1000, 12)
CLOCK = list(accumulate(draws(19, 1000, 9)))
STAMPS = {SENT: CLOCK, READ: [time - lag for time, lag in zip(CLOCK, draws(20, 1000, 20), strict=True)]}
ORACLES["log"] = [Oracle(*LOG, times=times) for times in STAMPS.values()]


def log(memory):
    return ep.TypedGraph.from_edges(dict.fromkeys(STAMPS, LOG), times=STAMPS, edge_ids=True, memory=memory)


# An input that is sorted, whose ids are counted from the anchors of rows, of neighbours, and of either end.
CITES = {("paper", f"cites {direction}", "paper"): direction for direction in ("out", "in", "both")}
CITING = [paper for paper in range(300) for _ in range(100 if paper % 150 == 40 else 8)]
CITED = sorted(zip(CITING, draws(21, len(CITING), 150), strict=True))
CITATIONS = [list(end) for end in zip(*CITED, strict=True)]
ORACLES["sorted"] = [Oracle(*CITATIONS, direction=direction) for direction in CITES.values()]


def citations(memory):
    return ep.TypedGraph.from_edges(dict.fromkeys(CITES, CITATIONS), direction=CITES, edge_ids=True, memory=memory)


# Sparse relations. Their weights are kept by levels, as whole numbers of over 31 bits, and by codes.
FACTS = {("thing", f"fact {n}", "thing"): (draws(22 + n, 70, 50_000), draws(25 + n, 70, 50_000)) for n in range(3)}
_CHOICES = [0.1, 0.2, 0.7], [1, 3, 2**40 + 1], [1e-9, 0.5, 1e9]
BELIEFS = {name: [some[i] for i in draws(28, 70, 3)] for name, some in zip(FACTS, _CHOICES, strict=True)}
ORACLES["facts"] = [Oracle(*FACTS[name], weights=BELIEFS[name]) for name in FACTS]


def facts(memory):
    options = {"num_nodes": {"thing": 50_000}, "weights": BELIEFS, "edge_ids": True}
    return ep.TypedGraph.from_edges(FACTS, memory=memory, **options)


def check_relations(name):
    def check(graph):
        for edge_type, oracle in zip(graph.edge_types, ORACLES[name], strict=True):
            check_relation(graph, oracle, edge_type, edge_ids=True)

    return check


# Names for two node types, and times for some nodes, which their edges take.
WROTE = "author", "wrote", "book"
BOOKS, YEARS = ([0, 0, 1, 2, 2, 2], [0, 1, 1, 0, 2, 3]), {0: 1990, 2: 1970, 3: 2010}
ORACLES["born"] = [Oracle(*BOOKS)]


def born(memory):
    edges, years = {WROTE: BOOKS}, (list(YEARS), list(YEARS.values()))
    graph = ep.TypedGraph.from_edges(edges, node_times={"book": years}, memory=memory)
    return ep.TypedGraph(graph._header, graph._storage, {"author": as_names(NAMES[:3]), "book": as_names(NAMES[3:7])})


def check_born(graph):
    assert {kind: list(names) for kind, names in graph.names.items()} == {"author": NAMES[:3], "book": NAMES[3:7]}
    sampler = ep.NeighborSampler(graph, [-1], temporal="uniform")
    batch = sampler.sample({"author": [0, 2, 2]}, seed_times={"author": [1800, 1970, 2000]})
    assert batch.nodes["book"].tolist() == [1, 2, 2, 0]


def check_bare(graph):
    assert (graph.num_nodes, graph.edge_types, graph.keys().tolist()) == ({"a": 2}, [], [0, 1])


def check_empty(graph):
    assert (graph.num_nodes, graph.num_edges, graph.contains([0]).tolist()) == (0, 0, [False])


# Rows belong to this graph, whose last node has the most edges.
FEW = [40, 2**50, -3, 7, 9]


def few(memory):
    return ep.GraphTable.from_edges([9, 9, 9, 9, 7], [40, 2**50, -3, 7, 40], edge_ids=True, memory=memory)


def spilling(memory):
    """A table here is stored in order of degree, and has its own keys."""
    return ep.Reservation(memory.devices, spill="host")


def features(values, storage=None, *, place=lambda memory: memory):
    """Every codec holds these values exactly."""

    def build(memory):
        return ep.FeatureTable(few(memory), values, keys=FEW, storage=storage, memory=place(memory))

    def check(table):
        assert (type(table), table.shape, table.storage) == (ep.FeatureTable, values.shape, storage)
        rows = table.gather([*FEW, 8], missing="empty").numpy()
        assert rows.dtype == (np.float32 if storage else values.dtype)
        assert np.array_equal(rows, np.concatenate([values, np.zeros_like(values[:1])]))
        batch = ep.NeighborSampler(table.graph, [-1]).sample([7])
        assert np.array_equal(table.gather(batch).numpy(), values[[3, 0]])

    return Specimen(build, check)


def edge_features(memory):
    return ep.FeatureTable(shop(memory), np.arange(40, dtype=np.int16) * -3, edge_type=KNOWS)


def check_edge_features(table):
    assert table.gather(range(40)).tolist() == list(range(0, -120, -3))
    check_shop(table.graph)


# Rows of a type that is not the first, and cells in several groups.
def typed_features(memory):
    return ep.FeatureTable(shop(memory), np.array(ITEMS)[:, None] // [1, 2], keys=ITEMS, node_type="ítem")


def check_typed_features(table):
    assert table.gather(ITEMS).tolist() == [[item, item // 2] for item in ITEMS]


NOTES = [[i / 3] * (i % 3) for i in range(90)]


def edge_slots(memory):
    notes = np.cumsum([0, *map(len, NOTES)]), [*chain(*NOTES)]
    return ep.SlotTable(shop(memory), {"notes": notes}, edge_type=BOUGHT)


def check_edge_slots(table):
    offsets, found = (array.tolist() for array in table.gather(range(90)))
    assert [found[a:b] for a, b in pairwise(offsets)] == NOTES


def slots(values, dtype, *, place=lambda memory: memory):
    lists = {"tags": [values[:2], [], values[2:5], [], values[5:]], "città": [[], values[:1], [], [], values]}

    def build(memory):
        given = {
            name: (np.cumsum([0, *map(len, rows)]), np.array([*chain(*rows)], dtype)) for name, rows in lists.items()
        }
        return ep.SlotTable(few(memory), given, keys=FEW, memory=place(memory))

    def check(table):
        assert (type(table), table.slots, table.dtype) == (ep.SlotTable, list(lists), dtype)
        offsets, found = (array.tolist() for array in table.gather(FEW))
        assert [found[a:b] for a, b in pairwise(offsets)] == lists["tags"] + lists["città"]

    return Specimen(build, check)


_WHOLE = np.array([[127, *(value - 127 for value in draws(row, 6, 255))] for row in range(5)], np.float32)

SPECIMENS = {
    "ring": Specimen(ring, check_ring),
    "hubs": Specimen(hubs, check_hubs),
    "named": Specimen(named, check_named),
    "shop": Specimen(shop, check_shop),
    "wide": Specimen(wide, check_wide),
    "log": Specimen(log, check_relations("log")),
    "sorted": Specimen(citations, check_relations("sorted")),
    "facts": Specimen(facts, check_relations("facts")),
    "born": Specimen(born, check_born),
    "bare": Specimen(lambda memory: ep.TypedGraph.from_edges({}, num_nodes={"a": 2}, memory=memory), check_bare),
    "empty": Specimen(lambda memory: ep.GraphTable.from_edges([], [], memory=memory), check_empty),
    "features": features(np.arange(30).reshape(5, 2, 3) / 7),
    "features-bool": features(np.array([True, False, True, True, False])),
    "features-hollow": features(np.zeros((5, 0), np.complex64)),
    "features-float16": features(_WHOLE / 4, "float16"),
    "features-bfloat16": features(_WHOLE * 2.0**40, "bfloat16"),
    "features-int8": features(_WHOLE / 2, "int8"),
    "features-by-degree": features(_WHOLE, place=spilling),
    "features-of-edges": Specimen(edge_features, check_edge_features),
    "features-of-a-type": Specimen(typed_features, check_typed_features),
    "slots-of-edges": Specimen(edge_slots, check_edge_slots),
    "slots-narrow": slots([-300, 2, 3, 4, 5, 300], np.int64),
    "slots-wide": slots([2**64 - 1, 0, 1, 2, 3, 2**63], np.uint64),
    "slots-floats-by-degree": slots([0.5, -1.0, 2.0, 3.0, 4.0, 2.0**90], np.float32, place=spilling),
}
