"""Write random walks on a saved table or a file of edges, one a line, as gensim's LineSentence reads them."""

import argparse
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import integer
from edgepack.cli._contents import describe_dialect, dialect_facts
from edgepack.cli._input import Graph, add_file_options, read_graph
from edgepack.cli._nodes import NODES_HELP, keys_at, keys_from, keys_or_names, metapath_from, not_a_node, start_type
from edgepack.cli._options import describe_table, device_facts, memory_arguments, table_facts
from edgepack.cli._output import writing
from edgepack.cli._terminal import displayed, escaped
from edgepack.memory._reservation import Reservation
from edgepack.sampling import _random_seed
from edgepack.sampling._walker import RandomWalker, Walks, node_types_of
from edgepack.table._schema import schema_of
from edgepack.table._typed import TypedGraph

_CELLS = 2**18  # The walks that are held at once have about this many nodes.


def add_options(parser: argparse.ArgumentParser) -> None:
    add_file_options(parser)
    add = parser.add_argument
    add("-o", "--output", help="a file, compressed if named .gz, .bz2 or .xz; by default standard output")
    add("--steps", type=int, default=80, help="of each walk, which has one node more; default 80")
    add("--walks", type=int, default=10, help="from each start; default 10")
    add("--starts", help=f"{NODES_HELP}; by default every node")
    add("-p", "--p", type=float, default=1.0, help="node2vec's return parameter; default 1")
    add("-q", "--q", type=float, default=1.0, help="node2vec's in-out parameter; default 1")
    add("--restart", type=float, default=0.0, help="the probability that a step goes back to the start; default 0")
    add("--weighted", action="store_true", help="step in proportion to the edges' weights")
    add("--metapath", help="on a typed graph, the relation of each step, such as buys,rev_buys; it repeats")
    add("--random-seed", type=int, help="by default one is drawn, and printed with --output or --json")


def run(arguments: argparse.Namespace) -> dict[str, Any] | None:
    """Without a file, standard output carries the walks, and there is nothing else to print."""
    random_seed, state = _random_seed.resolve(arguments.random_seed)
    rounds = integer(arguments.walks, "--walks", 0)
    to_file = arguments.output not in (None, "-")
    output = writing(arguments.output if to_file else None)
    with output as out, Reservation(**memory_arguments(arguments)) as memory:
        graph, dialects = read_graph(arguments, memory)
        path = metapath_from(arguments.metapath, graph)
        options = {name: getattr(arguments, name) for name in ("p", "q", "restart", "weighted")}
        walker = RandomWalker(graph, arguments.steps, metapath=path, **options)
        kind = start_type(graph, path)
        starts = None if arguments.starts is None else keys_from(arguments.starts, "--starts", graph, kind)
        chunks = _chunks(walker, kind, starts, rounds, state)
        facts = device_facts(memory) | {"table": table_facts(graph), "steps": walker.steps, "random_seed": random_seed}
        types = node_types_of(walker) if isinstance(graph, TypedGraph) else None
        facts |= dialect_facts(*dialects) | ({"node_types": types} if types else {})
        if arguments.json and not to_file:
            _write_json(out, chunks, facts)
            return None
        walks, words, spelled = 0, 0, _node_formatter(graph, types)
        for rows in chunks:
            lines = (" ".join(spelled(row)) for row in rows)
            out.write("".join([line + "\n" for line in (map(escaped, lines) if out.isatty() else lines)]))
            walks, words = walks + len(rows), words + sum(map(len, rows))
        return facts | {"output": arguments.output, "num_walks": walks, "num_words": words} if to_file else None


def describe(result: dict[str, Any]) -> str:
    lines = describe_table(result) + describe_dialect(result)
    lines.append(f"walks     {result['num_walks']:,}, with --random-seed {result['random_seed']}")
    lines.append(f"corpus    {result['num_words']:,} words in {displayed(result['output'])}")
    return "\n".join(lines)


def _node_formatter(graph: Graph, node_types: list[str] | None) -> Callable[[list[Any]], Iterator[str]]:
    """A node is one word, and no other node's. So a key has its type, and white space is escaped as in a URL."""

    def quoted(word: str) -> str:
        return re.sub(r"[\s%]", lambda match: quote(match[0]), word)

    spaced = any(map(re.compile(r"\s").search, itertools.chain(*schema_of(graph).names.values())))
    spelled: Callable[[Any], str] = (lambda node: quoted(str(node))) if spaced else str
    if node_types:
        types = list(map(quoted, node_types))
        return lambda row: map("{}:{}".format, itertools.cycle(types), map(spelled, row))
    return lambda row: map(spelled, row)


def _chunks(
    walker: RandomWalker, kind: int, starts: list[int] | None, rounds: int, state: int
) -> Iterator[list[list[Any]]]:
    """Yields the walks without padding. Each round takes the starts in a new order, as stochastic training wants."""
    graph, count = walker.graph, schema_of(walker.graph).node_types[kind].size
    indices = np.arange(count, dtype=np.uint32) if starts is None else _indices(graph, kind, starts)
    rng, size = np.random.default_rng(state), max(_CELLS // (walker.steps + 1), 1)
    together = max(size // max(len(indices), 1), 1)
    for first in range(0, rounds, together):
        order = rng.permuted(np.broadcast_to(indices, (min(together, rounds - first), len(indices))), axis=1).ravel()
        for at in range(0, len(order), size):
            walks = walker.walk(keys_at(graph, order[at : at + size], kind), random_seed=(state, first, at))
            rows = [row[:length] for row, length in zip(_nodes(walks, walker), walks.lengths.tolist(), strict=True)]
            del walks
            yield rows


def _nodes(walks: Walks, walker: RandomWalker) -> list[Any]:
    """A row of keys or names for each walk. On a typed graph, each column has its own node type."""
    graph = walker.graph
    if not (isinstance(graph, TypedGraph) and schema_of(graph).names):
        return keys_or_names(walks.nodes, graph)
    types, keys = itertools.cycle(map(graph.node_types.index, node_types_of(walker))), walks.nodes.numpy()
    # A walk that has ended repeats its last node, whose key need not be one of the later columns' types.
    keys = np.where(np.arange(keys.shape[1]) < walks.lengths.numpy()[:, None], keys, 0)
    sizes = [nodes.size for nodes in schema_of(graph).node_types]
    columns = [
        keys_or_names(column, graph, kind) if sizes[kind] else column
        for column, kind in zip(keys.T, types, strict=False)
    ]
    return list(map(list, zip(*columns, strict=True)))


def _indices(graph: Graph, kind: int, starts: list[int]) -> NDArray[Any]:
    if isinstance(graph, TypedGraph):
        indices = graph.index(starts, graph.node_types[kind], missing="empty").numpy()
    else:
        indices = graph.index(starts, missing="empty").numpy()
    if (indices < 0).any():
        key = starts[indices.argmin()]
        raise not_a_node("--starts", key)
    return indices


def _write_json(out: IO[str], chunks: Iterator[list[list[Any]]], facts: dict[str, Any]) -> None:
    """Writes one object, a chunk at a time. Nothing is written until the first chunk has shown that the walks fit."""
    first = next(chunks, [])
    out.write(json.dumps(facts | {"walks": first}).removesuffix("]}"))
    for rows in chunks:
        out.write(", " + json.dumps(rows)[1:-1])
    out.write("]}\n")
