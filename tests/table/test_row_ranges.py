"""A range of a graph's rows is loaded and checked without the others."""

import random
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.table._schema import schema_of
from edgepack.table._stored import image_of
from edgepack.table.saving._container import Container
from support.oracle import contents
from support.partition import load_row_ranges

GOLDEN = Path(__file__).parent / "golden"


def one_hop(graph, relation, keys, **how):
    schema = schema_of(graph)
    seeds, times = keys, [2000] * len(keys) if "temporal" in how else None
    if schema.typed:
        node_type = schema.node_types[relation.rows].name
        seeds, times = {node_type: seeds}, times and {node_type: times}
    sampler = ep.NeighborSampler(graph, {relation.name: [3]} if schema.typed else [3], **how)
    return contents(sampler.sample(seeds, seed_times=times, random_seed=0))


@pytest.mark.parametrize(
    "name", ["v1/hubs", "v1/shop", "v2/ring", "v2/hubs", "v2/log", "v2/sorted", "v2/facts", "v2/born"]
)
def test_loaded_rows_give_the_bytes_of_the_whole_table_and_the_others_are_empty(name, memory):
    whole, rng = ep.load(GOLDEN / f"{name}.edgepack", memory), random.Random(0)
    sizes = [nodes.size for nodes in schema_of(whole).node_types]
    cuts = [[0, 0, *sorted(rng.randint(0, size) for _ in range(2)), size, size] for size in sizes]
    for part in range(5):
        ranges = {number: range(*each[part : part + 2]) for number, each in enumerate(cuts)}
        loaded = load_row_ranges(GOLDEN / f"{name}.edgepack", memory, ranges)
        for number, relation in enumerate(schema_of(whole).relations):
            keys, own = image_of(whole).keys(relation.rows, 0, None, None).numpy(), ranges[relation.rows]
            degrees = image_of(whole).degrees(number, keys).numpy() * np.isin(np.arange(len(keys)), own)
            assert np.array_equal(image_of(loaded).degrees(number, keys).numpy(), degrees)
            for how in (
                [{}] + [{"weighted": True}] * bool(relation.weights) + [{"temporal": "last"}] * bool(relation.times)
            ):
                seeds = keys[degrees > 0]
                assert one_hop(loaded, relation, seeds, **how) == one_hop(whole, relation, seeds, **how)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Its lists and its columns each have several blocks."""
    path, rng = tmp_path_factory.mktemp("ranges") / "graph", np.random.default_rng(0)
    edges = rng.integers(2**16, size=2_000_000), rng.integers(2**30, size=2_000_000)
    options = {"num_nodes": {"a": 2**16, "b": 2**30}, "edge_ids": True, "memory": ep.Reservation("cpu")}
    graph = ep.TypedGraph.from_edges({("a", "r", "b"): edges}, **options)
    graph.save(path)
    return path, graph


def test_only_the_blocks_of_the_range_are_read(large, memory, monkeypatch):
    (path, whole), blocks, read_block = large, set(), Container.read_block

    def counted(file, tensor, offset, out):
        blocks.update([(tensor, offset)] * tensor.endswith("bits"))
        read_block(file, tensor, offset, out)

    monkeypatch.setattr(Container, "read_block", counted)
    loaded = load_row_ranges(path, memory, {0: range(30_000, 40_000)})
    assert whole.nbytes > 11 * 2**20
    assert len(blocks) <= 5
    assert 0.15 < loaded.nbytes / whole.nbytes < 0.16
    (relation,), seeds = schema_of(whole).relations, np.arange(30_000, 40_000, 99)
    assert one_hop(loaded, relation, seeds) == one_hop(whole, relation, seeds)


def test_damage_matters_only_to_the_range_that_has_it(large, tmp_path):
    data, memory = bytearray(large[0].read_bytes()), ep.Reservation("cpu")
    data[-1000] ^= 1  # This is among the ids of the last rows.
    (tmp_path / "damaged").write_bytes(data)
    assert load_row_ranges(tmp_path / "damaged", memory, {0: range(1000)}).degree([5]).tolist() != [0]
    with pytest.raises(ep.InputError, match="do not match their checksum"):
        load_row_ranges(tmp_path / "damaged", memory, {0: range(65_000, 2**16)})
