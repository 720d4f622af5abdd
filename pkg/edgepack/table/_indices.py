"""Matches the nodes of one table with those of another, whose indices may differ."""

import numpy as np
from numpy.typing import NDArray

from edgepack._arrow import import_arrow
from edgepack._errors import InputError
from edgepack.table._dictionary import Text, is_text, read_ids
from edgepack.table._edges import Ids, Words
from edgepack.table._image import GraphImage
from edgepack.table._names import Names, names_in_arrow
from edgepack.table._schema import Schema


def identities(schema: Schema, image: GraphImage, node_type: int) -> Ids | Text:
    """What stays the same from table to table, in index order: the nodes' names, or else their keys."""
    names = schema.names.get(schema.node_types[node_type].name)
    return image.host_keys(node_type) if names is None else names_in_arrow(names)


def given_identities(old: object, stream: object) -> Ids | Text:
    return names_in_arrow(old) if isinstance(old, Names) else read_ids(old, "old", stream)


def places_in(new: Ids | Text, old: Ids | Text) -> NDArray[np.int64]:
    """Where in ``old`` each of ``new`` is, or -1. Those ascend, and ``old`` may be in any order."""
    if not (len(new) and len(old)):
        return np.full(len(new), -1)
    if is_text(new) != is_text(old):
        has, lacks = ("this graph", "old") if is_text(new) else ("old", "this graph")
        advice = "; give the old table, or its names, since the keys of names move" * is_text(new)
        raise InputError(f"{has} has names, but {lacks} has integer keys{advice}")
    if is_text(new):
        compute = import_arrow().compute
        _refuse_repeats(len(compute.unique(old)) < len(old))
        places = compute.index_in(new, old).fill_null(-1).to_numpy()
    else:
        ranked = old.astype(np.uint64)[order := old.astype(np.uint64).argsort(kind="stable")]
        _refuse_repeats(bool((ranked[1:] == ranked[:-1]).any()))
        found = places_among(new.astype(np.uint64), ranked)
        places = np.where(found < 0, found, order[found])
    return np.array(places, np.int64)


def _refuse_repeats(has_repeats: bool) -> None:
    if has_repeats:
        raise InputError("old repeats a node, so it is not the keys or names of a table in index order")


def places_among(keys: Words, ascending: Words) -> NDArray[np.int64]:
    """Where each key is, or -1."""
    if not len(ascending):
        return np.full(len(keys), -1)
    if ascending[-1] - ascending[0] == len(ascending) - 1:
        at = (keys - ascending[0]).clip(max=len(ascending) - 1).view(np.int64)
    else:  # Searches that come in order share their cache lines.
        at, order = np.empty(len(keys), np.int64), keys.argsort()
        at[order] = ascending.searchsorted(keys[order]).clip(max=len(ascending) - 1)
    return np.where(ascending[at] == keys, at, -1)
