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
