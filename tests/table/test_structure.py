"""Images written by hand from docs/format.md: the loader takes what is sound, and stops at each edge of it."""

from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from support.saved import Saved, ascending, block, golomb, pack, padded

GOLDEN = Path(__file__).parent / "golden" / "v1"
NODES, EMPTY = 70, golomb(0)
INDEX = "graph/row_index/0/lists/"


def short(first, distances, low_width):
    return pack(golomb(len(distances) + 1), golomb(first), (low_width, 5), block(distances, low_width))


def long(blocks, *, offset_width=20, shift=0):
    """`blocks` are (first, distances). `shift` is added to the last one's offset."""
    bodies = [block(distances, 0) for _, distances in blocks]
    offsets = list(accumulate((bits for _, bits in bodies[:-1]), initial=len(blocks) * (7 + 5 + offset_width)))
    offsets[-1] += shift
    lines = [
        pack((first, 7), (0, 5), (offset, offset_width)) for (first, _), offset in zip(blocks, offsets, strict=True)
    ]
    return pack(golomb(sum(len(distances) + 1 for _, distances in blocks)), (offset_width, 6), *lines, *bodies)


def column(values, width):
    return pack((width, 7), *((value, width) for value in values))


def forge(rows, degrees, columns=None, gap=(0, 0)):
    """A graph of NODES nodes, whose first rows are `rows`. Each row is followed by `gap`."""
    saved = Saved((GOLDEN / "ring.edgepack").read_bytes())
    saved.metadata["graph"]["node_types"][0] |= {"size": NODES, "first_key": 0}
    saved.metadata["graph"]["relations"][0] |= {
        "num_edges": sum(degrees),
        "max_degree": max(degrees),
        "coding": {"degree_order": 0, "first_order": 0, "relative": 0, "index_width": 7},
        "columns": {name: {"floor": 0, "step": 1, "base_width": 0} for name in columns or ()},
    }
    for stream, some in {"lists": rows, **(columns or {})}.items():
        every = [pack(row, gap) for row in some + [EMPTY] * (NODES - len(some))]
        index, part = ("row_index", "lists") if stream == "lists" else ("weights", "weights")
        groups, differences = ascending(list(accumulate((bits for _, bits in every[:-1]), initial=0)))
        saved.tensors |= {
            f"graph/{index}/0/{stream}/groups": groups,
            f"graph/{index}/0/{stream}/differences": differences,
        }
        saved.tensors[f"graph/{part}/0/{stream}/bits"] = padded(*pack(*every))
    return saved


@pytest.fixture
def load(tmp_path, memory):
    return lambda saved: ep.load(saved.write(tmp_path / "forged"), memory)


@pytest.mark.parametrize("gap", [(0, 0), (0, 1), (2**300 - 1, 300), (0, 9000)], ids=lambda gap: str(gap[1]))
def test_sound_rows_with_any_padding(load, gap):
    hub = [(i, [0] * 63) for i in range(69)] + [(69, [])]
    rows = [
        short(3, [1, 66], 4),
        pack(golomb(1), golomb(69)),
        long(hub),
        short(0, [0] * 62 + [69], 0),
        short(0, [69], 31),
    ]
    lists = [[3, 4, 69], [69], [i for i in range(69) for _ in range(64)] + [69], [0] * 63 + [69], [0, 69]]
    graph = load(forge(rows, list(map(len, lists)), gap=gap))
    assert [graph.neighbors([key])[1].tolist() for key in range(6)] == [*lists, []]


@pytest.mark.parametrize(
    ("row", "degree", "words"),
    [
        (pack(golomb(1), golomb(70)), 1, "not one of the nodes"),
        (short(3, [1, 67], 4), 3, "not one of the nodes"),
        (short(3, [67, 64, 65], 4), 4, "not one of the nodes"),  # The largest is not the last.
        (short(3, [2**32], 31), 2, "not one of the nodes"),  # It would wrap around.
        (long([(0, [0] * 63), (70, [])]), 65, "not one of the nodes"),
        (long([(7, [63] * 63), (0, [])]), 65, "not one of the nodes"),
        (short(0, [192], 0), 2, "lacks entries"),
        (pack(golomb(3), golomb(0), (0, 5), (1, 1)), 3, "lacks entries"),  # Into the next row's bits.
        (pack(golomb(64), golomb(0), (31, 5)), 64, "runs past its end"),
        (pack(golomb(2**32 - 1), (20, 6)), 2**32 - 1, "runs past its end"),
        (golomb(2**32), 0, "runs past its end"),
        (golomb(2**40), 0, "over 32 bits"),
        ((0, 200), 0, "over 32 bits"),
        (long([(0, [0] * 63), (0, [0])], shift=-1), 66, "lacks entries"),
        (long([(0, [0] * 63), (0, [0])], shift=2**19), 66, "block of a list is misplaced"),
        (long([(0, [0] * 63), (0, [0])], offset_width=57), 66, "offsets are too wide"),
    ],
    ids=lambda value: "" if isinstance(value, tuple) else str(value),
)
def test_unsound_rows(load, row, degree, words):
    with pytest.raises(ep.InputError, match=f"in relation 0, .*{words}, in the 64 rows from 0"):
        load(forge([row], [degree]))


@pytest.mark.parametrize(
    ("sums", "zeros", "sound"),
    [
        ([1, 2, 2**64 - 1], None, True),
        ([0, 5, 5], [1, 1, 2], True),
        ([0, 1, 2], None, False),
        ([1, 3, 2], None, False),
        ([1, 3, 2], [0, 0, 0], False),
        ([0, 5, 5], [1, 1, 1], False),
        ([1, 2, 3], [0, 0, 4], False),
        ([1, 1, 3], [0, 0, 0], False),
    ],
)
def test_weights(load, sums, zeros, sound):
    columns = {"weights": [column(sums, 64)]} | ({"zeros": [column(zeros, max(zeros).bit_length())]} if zeros else {})
    saved = forge([short(0, [1, 2], 0)], [3], columns)
    if sound:
        batch = ep.NeighborSampler(load(saved), [2], weighted=True).sample([0], random_seed=0)
        assert batch.edges_per_hop == [1 if zeros else 2]
    else:
        with pytest.raises(ep.InputError, match="weights fall, or its zero weights are miscounted"):
            load(saved)


@pytest.mark.parametrize("width", [9, 57, 64])
@pytest.mark.parametrize("place", [None, 0, 63, 64, 65, 127, 128, 199])
def test_every_weight_of_a_long_row_is_decoded(load, place, width):
    """Every third weight is zero, so two cursors advance by turns. One count of zeros is then made wrong."""
    weights = [i % 3 << width - 9 for i in range(200)]
    zeros = [count + (i == place) for i, count in enumerate(accumulate(weight == 0 for weight in weights))]
    hub = long([(0, [0] * 63)] * 3 + [(0, [0] * 7)])
    saved = forge([hub], [200], {"weights": [column(accumulate(weights), width)], "zeros": [column(zeros, 7)]})
    if place is None:
        assert ep.NeighborSampler(load(saved), [-1], weighted=True).sample([0]).edges_per_hop == [133]
    else:
        with pytest.raises(ep.InputError, match="zero weights are miscounted"):
            load(saved)


@pytest.mark.parametrize(("row", "words"), [(column([1, 2], 9), "runs past its end"), (column([1, 2, 3], 65), "wider")])
def test_unsound_columns(load, row, words):
    with pytest.raises(ep.InputError, match=words):
        load(forge([short(0, [1, 2], 0)], [3], {"weights": [row]}))


@pytest.mark.parametrize(
    ("tensor", "word", "value", "words"),
    [
        ("groups", 1, 65, "wider than 64 bits"),
        ("groups", 3, 2**64 - 192, "differences are misplaced"),
        ("groups", 3, 65 << 8 | 64, "differences are misplaced"),  # Into the padding.
        ("groups", 2, 63, "must ascend"),
        ("groups", 2, 2**63, "starts outside its section"),
        ("differences", 0, 1, "must ascend"),
        ("differences", 5, 2**64 - 1, "must ascend"),
        ("differences", 69, 128 - 69, "starts outside its section"),
    ],
)
def test_unsound_row_indexes(load, tensor, word, value, words):
    saved = forge([EMPTY], [0])
    np.frombuffer(saved.tensors[INDEX + tensor], "<u8")[word] = value
    with pytest.raises(ep.InputError, match=words):
        load(saved)


def test_keys_and_orders(load, tmp_path):
    saved = Saved((GOLDEN / "features-by-degree.edgepack").read_bytes())
    graph = load(saved).graph
    saved.tensors["rows/order"][16] = 5
    with pytest.raises(ep.InputError, match="rows/order names a row that there is not"):
        load(saved)
    saved.tensors["rows/order"][16] = 4
    saved.tensors["graph/keys/0/groups"][8] = 65
    with pytest.raises(ep.InputError, match="in graph/keys/0, a group's differences are wider"):
        load(saved)
    # A table outside its graph's reservation copies the keys of that graph, and not those of the file.
    table = ep.load(saved.write(tmp_path / "forged"), ep.Reservation("cpu"), graph=graph)
    assert table.gather([2**50]).shape == (1, 7)


@pytest.mark.large
def test_rows_beyond_32_bits(load):
    saved = forge([short(3, [1, 66], 4)], [3])
    saved.tensors["graph/lists/0/lists/bits"][:0] = bytes(2**29)
    np.frombuffer(saved.tensors[INDEX + "groups"], "<u8")[::2] += 2**32
    assert load(saved).neighbors([0])[1].tolist() == [3, 4, 69]
