"""Mutates saved tables, mends their checksums, and uses whatever still loads.

Each section of a survivor is moved up against a page that cannot be read, so an overrun kills the process.
"""

import copy
import ctypes
import dataclasses
import mmap
import random
from collections import Counter

import numpy as np

import edgepack as ep
from edgepack.table._gather import RowsView
from edgepack.table._schema import schema_of
from edgepack.table._stored import image_of
from edgepack.table._view import GraphView
from edgepack.table.saving._load import check_file
from edgepack.table.saving._ranges import row_at_share
from edgepack.table.saving._reader import reading
from edgepack.table.saving._recognize import require_own_graph
from support.partition import load_row_ranges
from support.saved import Saved

_NUMBERS = [0, 1, 2, 7, 31, 32, 33, 57, 58, 63, 64, 65, 255, 2**31, 2**32 - 1, 2**32, 2**56, 2**63, 2**64 - 1]
_OTHERS = [None, True, -1, 1.5, "", [], {}, [[]], "in", "both", "int8", "uint64", "edges", "ascending", "consecutive"]
_OTHERS += [False, "row", "neighbor", "either", "input", "column", "elias-fano-blocks"]


def _places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def mutate(saved, rng):
    name = rng.choice(list(saved.tensors))
    data, kind = saved.tensors[name], rng.random()
    if kind < 0.25 or not data:
        holder, key = rng.choice(list(_places([saved.metadata["graph"], saved.metadata.get("rows")])))
        if type(holder[key]) is int and kind < 0.2:
            holder[key] = rng.choice([rng.choice(_NUMBERS), holder[key] + rng.randint(-3, 3)])
        elif rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(rng.choice(_OTHERS))
        return
    at = rng.randrange(max(len(data.rstrip(b"\0")), 1))
    if kind < 0.7:
        data[at] ^= 1 << rng.randrange(8)
    elif kind < 0.9:
        size = len(data[at : at + rng.choice([1, 2, 8, 40])])
        data[at : at + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
    else:
        saved.tensors[name] = rng.choice([data[:-16], data[16:], data[:-32], data + bytes(16)])


def fence(table, keeper):
    """Gives the table views of a copy in which nothing follows any section."""
    header, page, image = dataclasses.replace(table._header), mmap.PAGESIZE, np.empty(table.nbytes, np.uint8)
    table._storage.read(0, image)
    pages = mmap.mmap(-1, sum(size + 2 * page for size in header.sizes.values()))
    address, end, offsets = np.frombuffer(pages, np.uint8).ctypes.data, 0, {}
    for section, size in header.sizes.items():
        end += -(-size // page) * page
        offsets[section] = end - size
        pages[end - size : end] = image[header.offsets[section] :][:size].tobytes()
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address + end), ctypes.c_size_t(page), 0) == 0
        end += page
    vars(header)["offsets"] = offsets
    keeper.append(pages)
    views = table._views if hasattr(table, "_views") else image_of(table).views
    (pool,) = views
    if hasattr(table, "graph"):
        views[pool] = RowsView(
            header,
            {name: address + at for name, at in offsets.items()},
            image_of(table.graph).views[pool] if table._borrows_keys else None,
        )
    else:
        views[pool] = GraphView(header, address)


def _assert_below(array, bound):
    assert (array.numpy().astype(np.uint64) < bound).all()


def _use_links(graph, relation, rows, neighbors):
    ends, of_type = (
        (neighbors, rows) if relation.direction == "in" else (rows, neighbors),
        [relation.name] * graph._typed,
    )
    assert graph.has_edges(*ends, *of_type).shape == rows.shape
    fanouts = {name: [2] for name in graph.edge_types} if graph._typed else [2]
    apart = {"reverse_edge_type": False} if graph._typed else {}
    sampler = ep.LinkSampler(
        graph, fanouts, negatives=ep.Negatives(1, "triplet", true=True), exclude_seed_edges=True, **apart
    )
    try:
        batch = sampler.sample(*ends, edge_type=relation.name if graph._typed else None, random_seed=0)
    except ep.InputError as error:
        if "has an edge to every node" not in str(error):
            raise
    else:
        assert batch.neg_index.shape == (len(rows), 1)


def use_graph(graph):
    header, typed = graph._header, graph._typed
    for relation in header.relations:
        rows, targets = header.node_types[relation.rows], header.node_types[relation.targets]
        keys, of_type = image_of(graph).keys(relation.rows, 0, 50_000, None).numpy(), [relation.name] * typed
        keys = keys[(graph.degree(keys, *of_type).numpy() > 0) | (np.arange(len(keys)) < 100)]

        def by(name, value):
            return {name: value} if typed else value

        def at(name, field):
            return field[name] if typed else field

        offsets, found = graph.neighbors(keys, *of_type)
        # A forged map of sparse rows may hide some of them.
        assert found.shape[0] <= relation.num_edges
        assert found.shape[0] == relation.num_edges or relation.sparse or relation.loaded
        choices = [{}] + [{"weighted": True}] * ("weights" in relation.attributes)
        if "times" in relation.attributes:
            choices += [*(choice | {"temporal": "uniform"} for choice in choices), {"temporal": "last"}]
        for choice in choices if relation.num_edges else ():
            times = (
                by(rows.name, [[2**62, 2000, 20][i % 3] for i in range(len(keys))]) if "temporal" in choice else None
            )
            draws = [(-1, False), (3, False), (40, False)] + [(5, True)] * (choice.get("temporal") != "last")
            for fanout, replace in draws:
                sampler = ep.NeighborSampler(graph, by(relation.name, [fanout]), replace=replace, **choice)
                batch = sampler.sample(by(rows.name, keys), seed_times=times, random_seed=0)
                _assert_below(at(targets.name, batch.indices), targets.size)
                _assert_below(at(relation.name, batch.neighbor), at(targets.name, batch.nodes).shape[0])
                if "edge_ids" in relation.attributes:
                    _assert_below(at(relation.name, batch.edge_ids), relation.num_inputs)
            if rows is targets and "temporal" not in choice:
                for bias in {}, {"p": 1e-6, "q": 1e6}:
                    walker = ep.RandomWalker(graph, 6, metapath=of_type or None, **choice, **bias)
                    _assert_below(walker.walk(keys, random_seed=0).indices, rows.size)
        if found.shape[0]:
            _use_links(graph, relation, np.repeat(keys, np.diff(offsets.numpy())), found.numpy())
    for nodes in header.node_types:
        if nodes.size <= 500:  # A table that may spill counts each node's edges.
            name, spilling = nodes.name if typed else None, ep.Reservation("cpu", spill="host")
            keys = graph.keys(node_type=name) if typed else graph.keys()
            table = ep.FeatureTable(graph, np.zeros(nodes.size), keys=keys, node_type=name, memory=spilling)
            assert table.shape == (nodes.size,)
    for names in schema_of(graph).names.values():
        assert names.encode(list(names)).tolist() == list(range(len(names)))


def use_rows(table):
    header = table._header
    keys = range(min(header.rows, 500)) if header.edges else image_of(table.graph).keys(header.number, 0, 500, None)
    if header.slots is None:
        assert table.gather(keys).shape[1:] == header.shape
    else:
        offsets, values = table.gather(keys)
        assert offsets.tolist()[-1] == values.shape[0] <= table.nbytes


def use_a_range(path, memory, rng):
    """A range of rows may be sound where the whole file is not."""
    try:
        with reading(path, False, "loading") as reader:
            require_own_graph(reader)
            ends = sorted(row_at_share(reader, 0, rng.choice([0, 0.01, rng.random(), 1])) for _ in range(2))
        graph = load_row_ranges(path, memory, {0: range(*ends)})
    except ep.InputError:
        return
    fence(graph, keeper := [])
    use_graph(graph)
    del keeper


def fuzz(files, path, seeds):
    """Returns how many files were "used", and how many refused for their "description" or their "structure"."""
    originals, memory, outcomes = [file.read_bytes() for file in files], ep.Reservation("cpu", limit="64MiB"), Counter()
    for seed in seeds:
        rng = random.Random(seed)
        saved = Saved(rng.choices(originals, list(map(len, originals)))[0])
        for _ in range(rng.choice([1, 1, 2, 4])):
            mutate(saved, rng)
        saved.write(path)
        use_a_range(path, memory, rng)
        try:
            check_file(path)  # Which reads through windows, as a load onto a GPU does.
        except ep.InputError as error:
            outcomes["structure" if "in the 64" in str(error) else "description"] += 1
            try:
                ep.load(path, memory)
            except ep.InputError:
                continue
            raise AssertionError(f"seed {seed} loads, although {error}") from None
        try:
            table, keeper = ep.load(path, memory), []
            graph = getattr(table, "graph", table)
            fence(graph, keeper)
            use_graph(graph)
            if graph is not table:
                fence(table, keeper)
                use_rows(table)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        outcomes["used"] += 1
    return outcomes
