"""How large a table can be, from its counts alone."""

import math


def largest_image(nodes: int, edges: int, sparse_keys: bool, weights: bool, times: bool, edge_ids: bool) -> int:
    """An upper bound on the image of any graph with these counts, from the concavity of each cost."""
    if nodes == 0:
        return 1024
    index_bits = (nodes - 1).bit_length()
    groups, rows = math.ceil(nodes / 64), min(nodes, edges)

    # Blocks of a row cover disjoint ranges, and c entries over a range r take at most c * (2 + log2(1 + r / c)).
    entry = 2 + math.log2(1 + rows * nodes / max(edges, 1))
    # The chosen Golomb orders are no worse than order 0 for degrees and index_bits for first neighbours.
    degrees = nodes * (1 + 2 * math.log2(1 + edges / nodes))
    # A block's first entry is in its header instead. Long rows have at most 2 blocks for every 65 edges.
    short_row = max(index_bits + 1 + 5 - entry, 0)
    offset_bits = (64 * edges).bit_length()  # No row reaches 64 bits an edge.
    long_block = max(index_bits + 5 + offset_bits + 3 - entry, 0)
    padding = 64 * math.ceil(nodes / 4096)
    lists = edges * entry + degrees + rows * short_row + 2 * edges / 65 * long_block + padding

    def ascending(span: float) -> float:
        return groups * (128 + 64 * min(1 + math.log2(1 + span / groups), 64))

    bits = lists + ascending(lists) + (ascending(2.0**64) if sparse_keys else 0)
    # The widest that each column's numbers can be: sums of 32-bit weights and counts of zeros; times and their
    # order; ids. A row has one more of them, its smallest.
    count = edges.bit_length()
    widths = [min(31 + count, 64), count] * weights + [64, count] * times + [count] * edge_ids
    for width in widths:
        column = (edges + rows) * width + 7 * nodes + padding
        bits += column + ascending(column)
    return math.ceil(bits / 8) + 256 + 128 * len(widths)  # Padding and alignment.
