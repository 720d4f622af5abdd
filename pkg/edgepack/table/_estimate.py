"""How large a table can be, from its counts alone."""

import math

from edgepack.backend._encode import most_column_bits, most_list_bits
from edgepack.table._format import MAX_WEIGHT_VALUES, USUAL_WEIGHT_BITS


def largest_image(
    nodes: int,
    edges: int,
    weight_bits: int | None,
    *,
    sparse_keys: bool,
    weights: bool,
    times: bool,
    node_times: bool,
    edge_ids: bool,
) -> int:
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

    # The writer takes another layout only where it is smaller than the plainest, whose columns are this wide at most.
    count = edges.bit_length()
    widths = [64] * times + [count] * (times or node_times) + [count] * edge_ids
    bits = with_row_index(most_list_bits(nodes, edges)) + (ascending(2.0**64) if sparse_keys else 0)
    any_sequence = groups * (128 + 64 * 64)
    if weights:
        # Without weight_bits, the sums are those of whole numbers, or they have the usual precision and maybe codes.
        code_bits = (MAX_WEIGHT_VALUES - 1).bit_length()
        sums = (
            [min(weight_bits + count, 64)] if weight_bits else [64, max(USUAL_WEIGHT_BITS + count + code_bits - 64, 0)]
        )
        widths += [*sums, count]  # The last is for the counts of zeros.
        bits += any_sequence + 128 * min(edges, MAX_WEIGHT_VALUES)  # The scales, and the table of values.
    bits += any_sequence * node_times + sum(with_row_index(most_column_bits(nodes, edges, width)) for width in widths)
    return math.ceil(bits / 8) + 512 + 256 * len(widths)  # Sections are padded and aligned.
