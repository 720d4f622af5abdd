"""Sample one batch from a saved table or a file of edges."""

import argparse
import itertools
from typing import Any

import numpy as np

from edgepack._arguments import integer
from edgepack._errors import InputError, UnknownKeyError
from edgepack.cli._contents import describe_dialect, dialect_facts
from edgepack.cli._input import Graph, add_file_options, read_graph
from edgepack.cli._nodes import (
    NODES_HELP,
    keys_at,
    keys_from,
    keys_or_names,
    label,
    metapath_from,
    not_a_node,
    start_type,
)
from edgepack.cli._options import describe_table, device_facts, integers, memory_arguments, table_facts
from edgepack.cli._terminal import displayed
from edgepack.memory._reservation import Reservation
from edgepack.sampling import _random_seed
from edgepack.sampling._neighbors import NeighborSampler
from edgepack.table._format import EdgeType
from edgepack.table._schema import schema_of
from edgepack.table._typed import TypedGraph

_SHOWN = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    add_file_options(parser)
    add = parser.add_argument
    add("--fanouts", type=integers, default=[15, 10, 5], help="one for each hop, -1 for all; default 15,10,5")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seeds", help=NODES_HELP)
    seeds.add_argument("--batch-size", type=int, default=1024, help="or this many random nodes; default 1024")
    add("--random-seed", type=int, help="by default one is drawn, and printed")
    add("--replace", action="store_true", help="draw with replacement")
    add("--revisit", action="store_true", help="expand every node at every hop")
    add("--weighted", action="store_true", help="draw in proportion to the edges' weights")
    add("--node-type", help="of a typed graph's seeds; by default that from which the first relation leads")
    add("--metapath", help="the relation of each hop, such as buys,rev_buys; by default every hop follows all")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    random_seed, state = _random_seed.resolve(arguments.random_seed)
    size = integer(arguments.batch_size, "--batch-size", 0)
    with Reservation(**memory_arguments(arguments)) as memory:
        graph, dialects = read_graph(arguments, memory)
        path = metapath_from(arguments.metapath, graph)
        kind = (
            start_type(graph, path)
            if arguments.node_type is None
            else schema_of(graph).node_type_number(arguments.node_type)
        )
        nodes = schema_of(graph).node_types[kind]
        if arguments.seeds is None:
            rng = np.random.default_rng(state)
            seeds = keys_at(graph, rng.choice(nodes.size, min(size, nodes.size), replace=False), kind)
        else:
            seeds = keys_from(arguments.seeds, "--seeds", graph, kind)
        fanouts = _along(path, arguments.fanouts, graph, kind) if path else arguments.fanouts
        options = {name: getattr(arguments, name) for name in ("replace", "revisit", "weighted")}
        sampler = NeighborSampler(graph, fanouts, **options)
        try:
            batch = sampler.sample({nodes.name: seeds} if schema_of(graph).typed else seeds, random_seed=random_seed)
        except UnknownKeyError as error:
            raise not_a_node("--seeds", error.key) from error
        facts = {"table": table_facts(graph), "fanouts": arguments.fanouts, "random_seed": batch.random_seed}
        return (
            device_facts(memory)
            | facts
            | dialect_facts(*dialects)
            | (_typed(batch, graph) if isinstance(graph, TypedGraph) else _plain(batch, graph))
        )


def _along(path: list[EdgeType], fanouts: list[int], graph: Graph, node_type: int) -> dict[EdgeType, list[int]]:
    """The path repeats, or is cut, to the number of hops."""
    hops = [path[hop % len(path)] for hop in range(len(fanouts))]
    for hop, name in enumerate(hops, 1):
        relation = schema_of(graph).relations[schema_of(graph).relation_number(name)]
        if relation.rows != node_type:
            reached = schema_of(graph).node_types[node_type].name
            raise InputError(f"--metapath has {label(name)} for hop {hop}, but that does not lead from {reached!r}")
        node_type = relation.targets
    return {name: [fanout * (name == hop) for fanout, hop in zip(fanouts, hops, strict=True)] for name in path}


def _plain(batch: Any, graph: Graph) -> dict[str, Any]:
    return {
        "nodes_per_hop": batch.nodes_per_hop,
        "edges_per_hop": batch.edges_per_hop,
        "nodes": keys_or_names(batch.nodes, graph),
        "edge_index": batch.edge_index.tolist(),
    }


def _typed(batch: Any, graph: TypedGraph) -> dict[str, Any]:
    types = graph.node_types
    return {
        "nodes_per_hop": batch.nodes_per_hop,
        "edges_per_hop": {label(name): counts for name, counts in batch.edges_per_hop.items()},
        "nodes": {name: keys_or_names(keys, graph, types.index(name)) for name, keys in batch.nodes.items()},
        "edge_index": {label(name): rows.tolist() for name, rows in batch.edge_index.items()},
        "edge_index_types": {
            label(each.name): [types[each.targets], types[each.rows]] for each in schema_of(graph).relations
        },
    }


def describe(result: dict[str, Any]) -> str:
    nodes, new, edges = result["nodes"], result["nodes_per_hop"], result["edges_per_hop"]
    if "edge_index_types" in result:
        new, edges = ([sum(hop) for hop in zip(*counts.values(), strict=True)] for counts in (new, edges))
        rows = (
            (f"{center}:{nodes[center][c]}", f"{neighbor}:{nodes[neighbor][n]}")
            for name, (neighbor, center) in result["edge_index_types"].items()
            for n, c in zip(*result["edge_index"][name], strict=True)
        )
    else:
        rows = ((nodes[c], nodes[n]) for n, c in zip(*result["edge_index"], strict=True))
    lines = describe_table(result) + describe_dialect(result)
    lines.append(f"seeds     {new[0]:,}, with --random-seed {result['random_seed']}")
    for hop, (found, drawn) in enumerate(zip(new[1:], edges, strict=False), 1):
        lines.append(f"hop {hop:<5} {drawn:,} edges, {found:,} new nodes")
    if sum(edges):
        lines += ["", "centre\tneighbour"]
        lines += ["\t".join(map(displayed, row)) for row in itertools.islice(rows, _SHOWN)]
    if sum(edges) > _SHOWN:
        lines.append(f"... and {sum(edges) - _SHOWN:,} more; --json prints them all")
    return "\n".join(lines)
