"""How large a table can be, from its counts alone."""

import math

from edgepack.backend._encode import most_column_bits, most_list_bits


def largest_image(nodes: int, edges: int, sparse_keys: bool, weights: bool, times: bool, edge_ids: bool) -> int:
    """An upper bound on the bytes of any graph with these counts. The codecs give the bounds for their own bits."""
    if nodes == 0:
        return 1024
    groups = math.ceil(nodes / 64)

    def ascending(span: float) -> float:
        """The bits of one number for each node, spread over ``span``. Even gaps cost the most."""
        return groups * (128 + 64 * min(1 + math.log2(1 + span / groups), 64))

    def with_row_index(rows: float) -> float:
        padded = rows + 64 * math.ceil(nodes / 4096)  # Each run of rows ends on a word.
        return padded + ascending(padded)

    # The widest that each column's numbers can be: sums of 32-bit weights and counts of zeros; times and their
    # order; ids.
    count = edges.bit_length()
    widths = [min(31 + count, 64), count] * weights + [64, count] * times + [count] * edge_ids
    bits = with_row_index(most_list_bits(nodes, edges)) + (ascending(2.0**64) if sparse_keys else 0)
    for width in widths:
        bits += with_row_index(most_column_bits(nodes, edges, width))
    return math.ceil(bits / 8) + 256 + 128 * len(widths)  # Sections are padded and aligned.
