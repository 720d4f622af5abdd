"""Text with one node's neighbours a line: adjacency lists, and METIS."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.io._declared_sizes import Sizes
from edgepack.io._dialect import Dialect
from edgepack.io._files import Block
from edgepack.io._request import Chunk, Kind, Request
from edgepack.io._tokenize import Rows, split_rows, trim
from edgepack.io._values import Where, from_text, ids_from_text, to_mask


def read_adjacency(blocks: Iterable[Block], dialect: Dialect, request: Request, path: str) -> Iterator[Chunk]:
    """Each line is a node, and then its neighbours, if it has any."""
    for block in blocks:
        rows = split_rows(block, dialect)
        rows.refuse_undecoded(rows.lines)
        rows.refuse(to_mask(pc.equal(trim(rows.column(0), dialect), "")), lambda _, line: f"no node starts {line}")
        cells, owners, starts = _words(rows, dialect)
        ids = ids_from_text(cells, dialect.ids, _where(path, rows, owners), request.advice)
        neighbours = np.flatnonzero(np.arange(len(ids)) != starts[owners])
        lists = owners[neighbours]
        yield Chunk(_where(path, rows, lists), ids.take(starts[lists]), ids.take(neighbours))
        alone = np.flatnonzero(np.diff(starts) == 1)
        yield Chunk(_where(path, rows, alone), nodes := ids.take(starts[alone]), nodes, nodes_only=True)


def read_metis(blocks: Iterable[Block], dialect: Dialect, sizes: Sizes, request: Request, path: str) -> Iterator[Chunk]:
    """Line i lists the neighbours of node i, so each edge stands twice. It is taken once, for the builder to mirror."""
    first_node, imbalance = 1, 0
    for block in blocks:
        rows = split_rows(block, dialect)
        entries = _metis_entries(rows, first_node, dialect, sizes, path)
        first_node += len(rows.numbers)
        sizes.check_ids(entries)
        imbalance += _asymmetry(entries)
        kept = np.flatnonzero(entries.src <= entries.dst)
        weights = None if entries.weights is None else entries.weights[kept]
        values: dict[str, Any] = dict.fromkeys(list(request.columns)[2:], weights)
        where = functools.partial(_among, entries.where, kept)
        yield Chunk(where, entries.src[kept], entries.dst[kept], **values)
    if imbalance % 2**64:
        cause = "METIS lists each edge at both its ends, with one weight, but here some edge is not"
        raise InputError(f"{path}: {cause}; a node without neighbours needs an empty line")


def _metis_entries(rows: Rows, first_node: int, dialect: Dialect, sizes: Sizes, path: str) -> Chunk:
    cells, owners, starts = _words(rows, dialect)
    widths, step = np.diff(starts), 1 + sizes.edge_weights
    declares = f"line {sizes.line} declares"
    beyond = first_node + np.arange(len(widths)) > sizes.sources
    rows.refuse(beyond & (widths > 0), lambda *_: f"{declares} {sizes.sources} nodes, and this is one more")
    broken = (widths > 0) & ((widths < sizes.node_values) | ((widths - sizes.node_values) % step > 0))
    rows.refuse(broken, lambda _, line: f"{line} lacks one of the weights that {declares}")

    places = np.arange(len(cells)) - starts[owners] - sizes.node_values
    neighbours = np.flatnonzero((places >= 0) & (places % step == 0))
    where = _where(path, rows, owners[neighbours])
    dst = ids_from_text(cells.take(neighbours), Kind.INTEGERS, where, "")
    weights = from_text("weights", cells.take(neighbours + 1), where, None) if sizes.edge_weights else None
    return Chunk(where, first_node + owners[neighbours], dst, weights)


def _asymmetry(entries: Chunk) -> int:
    """Sums hashes in which an edge cancels its mirror, so that a symmetric graph gives zero."""
    src, dst = entries.src, entries.dst
    hashes = np.zeros(len(src), np.uint64) if entries.weights is None else entries.weights.view(np.uint64)
    for ids in np.minimum(src, dst), np.maximum(src, dst):
        hashes = (hashes ^ ids.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return int(hashes[src < dst].sum()) - int(hashes[src > dst].sum())


def _words(rows: Rows, dialect: Dialect) -> tuple[Any, NDArray[Any], NDArray[Any]]:
    """Returns the cells that are not empty, the row of each, and where each row starts among them."""
    cells = trim(rows.cells, dialect)
    present = to_mask(pc.not_equal(cells, ""))
    owners = np.repeat(np.arange(len(rows.numbers)), rows.widths)[present]
    return cells.filter(present), owners, owners.searchsorted(np.arange(len(rows.numbers) + 1))


def _where(path: str, rows: Rows, owners: NDArray[Any]) -> Where:
    numbers = rows.numbers  # A chunk that waits for the dictionary should not hold the text as well.
    return lambda entry: f"{path}, line {numbers[owners[entry]]}"


def _among(where: Where, kept: NDArray[Any], entry: int) -> str:
    return where(kept[entry])
