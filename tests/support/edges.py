"""A table's edges as plain pairs."""

import numpy as np

from support.oracle import lists_of


def edges_of(graph):
    """Sorted, as unsigned numbers or as names."""
    keys = graph.keys().numpy().view(np.uint64).tolist()
    pairs = [(key, other) for key, row in zip(keys, lists_of(graph, keys), strict=True) for other in row]
    return pairs if graph.names is None else list(map(tuple, graph.names.decode(pairs)))


def typed_edges_of(graph, edge_type):
    keys = graph.keys(edge_type[0]).tolist()
    offsets, found = graph.neighbors(keys, edge_type)
    return sorted(zip(np.repeat(np.array(keys, object), np.diff(offsets.numpy())), found.tolist(), strict=True))


def listed_edges(graph, edge_type=None, **rows):
    """What graph.edges() gives, in its order: (src, dst, weight, time, id), with names where there are any."""
    edges, names = graph.edges(edge_type, **rows), graph.names
    ends = [names[end] for end in edge_type[::2]] if isinstance(names, dict) else [names, names]
    src, dst = (
        keys.tolist() if of is None else of.decode(keys) for keys, of in zip((edges.src, edges.dst), ends, strict=True)
    )
    others = (
        [None] * len(edges) if each is None else each.tolist() for each in (edges.weights, edges.times, edges.edge_ids)
    )
    return list(zip(src, dst, *others, strict=True))
