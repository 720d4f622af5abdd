"""Read a file of edges and sample one batch from it."""

import argparse
from typing import Any

import numpy as np

from edgepack._arguments import integer
from edgepack.cli._options import (
    add_file_options,
    describe_table,
    device_facts,
    integers,
    memory_arguments,
    read_graph,
    table_facts,
)
from edgepack.memory._reservation import Reservation
from edgepack.sampling import _seed
from edgepack.sampling._neighbors import NeighborSampler

_SHOWN = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    add_file_options(parser)
    add = parser.add_argument
    add("--fanouts", type=integers, default=[15, 10, 5], help="one for each hop, -1 for all; default 15,10,5")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seeds", type=integers, help="keys, such as 35,1033")
    seeds.add_argument("--batch-size", type=int, default=1024, help="or this many random nodes; default 1024")
    add("--random-seed", type=int, help="by default one is drawn, and printed")
    add("--replace", action="store_true", help="draw with replacement")
    add("--revisit", action="store_true", help="expand every node at every hop")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    random_seed, state = _seed.resolve(arguments.random_seed)
    size = integer(arguments.batch_size, "--batch-size", 0)
    with Reservation(**memory_arguments(arguments)) as memory:
        graph = read_graph(arguments, memory)
        seeds = arguments.seeds
        if seeds is None:
            rng = np.random.default_rng(state)
            seeds = graph.keys_at(rng.choice(graph.num_nodes, min(size, graph.num_nodes), replace=False))
        sampler = NeighborSampler(graph, arguments.fanouts, replace=arguments.replace, revisit=arguments.revisit)
        batch = sampler.sample(seeds, random_seed=random_seed)
        return device_facts(memory) | {
            "table": table_facts(graph),
            "fanouts": sampler.fanouts,
            "random_seed": batch.random_seed,
            "nodes_per_hop": batch.nodes_per_hop,
            "edges_per_hop": batch.edges_per_hop,
            "nodes": batch.nodes.tolist(),
            "edge_index": batch.edge_index.tolist(),
        }


def describe(result: dict[str, Any]) -> str:
    nodes, (neighbors, centers) = result["nodes"], result["edge_index"]
    lines = describe_table(result)
    lines.append(f"seeds     {result['nodes_per_hop'][0]:,}, with --random-seed {result['random_seed']}")
    for hop, (new, edges) in enumerate(zip(result["nodes_per_hop"][1:], result["edges_per_hop"], strict=True), 1):
        lines.append(f"hop {hop:<5} {edges:,} edges, {new:,} new nodes")
    if centers:
        lines += ["", "centre\tneighbour"]
        lines += [f"{nodes[c]}\t{nodes[n]}" for c, n in zip(centers[:_SHOWN], neighbors, strict=False)]
    if len(centers) > _SHOWN:
        lines.append(f"... and {len(centers) - _SHOWN:,} more; --json prints them all")
    return "\n".join(lines)
