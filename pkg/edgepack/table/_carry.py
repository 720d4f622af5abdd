"""Carries a feature table's rows over to an updated graph. They move as stored bytes, so none is rounded again."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError
from edgepack.table._arrange import NO_ROW, Arrangement, Bytes, Rows
from edgepack.table._feature_encoder import Encoder
from edgepack.table._format import RowsHeader
from edgepack.table._schema import schema_of
from edgepack.table._stored import StoredGraph, image_of, places_in_old


def owner_in(new: StoredGraph, old: StoredGraph, header: RowsHeader) -> dict[str, object]:
    """The ``node_type`` and ``edge_type`` whose rows these are, in the new graph's terms."""
    schema, is_typed = schema_of(old), schema_of(old).typed and schema_of(new).typed
    if header.edges:
        return {"node_type": None, "edge_type": schema.relations[header.number].name if is_typed else True}
    return {"node_type": schema.node_types[header.number].name if is_typed else None, "edge_type": None}


def old_rows(new: Arrangement, old: StoredGraph, header: RowsHeader) -> tuple[Rows, NDArray[Any]]:
    """For each of the new table's rows, in index order: the old one or NO_ROW. Also returns the old rows' keys."""
    if not header.edges:
        return places_in_old(new.graph, new.number, old), image_of(old).host_keys(header.number)
    if new.rows < header.rows:
        raise InputError(
            f"the graph was given {new.rows} edges, so it is no update of one that was given {header.rows}"
        )
    ids = np.arange(new.rows)
    return np.where(ids < header.rows, ids, NO_ROW), ids


def given_rows(new: Arrangement, old: Rows, count: int | None, keys: object, skips_extra: bool) -> Rows:
    """For each of the new table's rows, in index order: which of the ``count`` that are given it is, or NO_ROW."""
    given = np.full(new.rows, NO_ROW)
    if count is None:
        return given
    if keys is not None:
        matched = new.match(keys, count, "values", skips_extra, fills_missing=True)
        assert matched is not None
        return matched
    if (fresh := np.count_nonzero(old == NO_ROW)) != count:
        raise InputError(f"values has {count} rows, but {fresh} of the graph's are new; say whose they are with keys=")
    if count:
        new.warn_of_name_order("values", count, int(old.argmin()), "Say whose row each is with keys=.")
    given[old == NO_ROW] = np.arange(count)
    return given


def encoder_like(header: RowsHeader, values: NDArray[Any], is_bfloat16: bool) -> Encoder:
    """It stores ``values`` as the old table's rows are stored."""
    if is_bfloat16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if values.shape == (0,):
        values = values.reshape(0, *header.shape).astype(header.dtype)
    if values.ndim == 0 or values.shape[1:] != header.shape:
        raise InputError(f"values has the shape {values.shape}, but each row of the table has {header.shape}")
    if header.storage is None:
        if values.dtype.kind == "c" and np.dtype(header.dtype).kind != "c":
            raise InputError(f"values holds {values.dtype}, which the table's {header.dtype} cannot hold")
        with np.errstate(all="ignore"):
            given, values = values, values.astype(header.dtype, copy=False)
        if not _is_kept(given, values):
            raise InputError(f"values has numbers of {given.dtype} that the table's {header.dtype} cannot hold")
    return Encoder(values, False, header.storage)


def _is_kept(given: NDArray[Any], stored: NDArray[Any]) -> bool:
    """Floats may be rounded, but may not overflow. Integers must stay as they are."""
    if stored.dtype.kind in "fc":
        return np.array_equal(np.isfinite(given), np.isfinite(stored))
    return np.array_equal(given, stored)


def carried_pieces(
    encoder: Encoder, given: Rows, old: Rows, old_keys: NDArray[Any], read_old: Callable[[NDArray[Any]], Bytes]
) -> Iterator[Bytes]:
    """Stored row i is the encoder's row ``given[i]``, or else the old row ``old[i]``, or else zeros."""
    start = 0
    for piece in encoder.pieces(given):
        rows = piece.reshape(-1, encoder.stride)
        own, earlier = given[start : start + len(rows)], old[start : start + len(rows)]
        if (carried := (own == NO_ROW) & (earlier != NO_ROW)).any():
            rows[carried] = read_old(old_keys[earlier[carried]])
        start += len(rows)
        yield piece
