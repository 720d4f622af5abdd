"""Builds an updated table's image. The old table is only read, so a failure at any step leaves it whole."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from edgepack._errors import warn
from edgepack.memory._reservation import Reservation
from edgepack.memory.storage._storage import Storage
from edgepack.table._build import building, host_scratch
from edgepack.table._edge_reader import attribute_types
from edgepack.table._edges import Ids
from edgepack.table._format import Header
from edgepack.table._image import GraphImage
from edgepack.table._names import Names
from edgepack.table._schema import Schema
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._merger import Revision
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.updating._changes import Arguments, Changes, EdgeChange
from edgepack.table.updating._nodes import UpdatedNodes
from edgepack.table.updating._relations import RelationReader
from edgepack.table.updating._times import check_limit, converted, time_types

_NO_KEYS = np.empty(0, np.int64)


class Update:
    """With ``strict``, a removal may name only nodes. ``dedupe`` is None to do as each relation was built."""

    def __init__(
        self, schema: Schema, image: GraphImage, arguments: Arguments, dedupe: bool | None, strict: bool, stream: object
    ) -> None:
        self._schema, self._old, self._dedupe, self._strict = schema, image, dedupe, strict
        for relation in schema.relations:
            attribute_types(relation)
        with host_scratch():
            self._changes = Changes(schema, arguments, stream)
            self._node_time_types, self._edge_time_types = time_types(schema, self._changes)
        for change, dtype in zip(self._changes.edges, self._edge_time_types, strict=True):
            if change.before is not None and dtype is not None:
                check_limit(change.before, dtype)
        self._nodes: list[UpdatedNodes] = []

    def store(self, memory: Reservation, kind: str, placement: str) -> tuple[Header, Storage, dict[str, Names]]:
        schema = self._schema
        edges = sum(r.num_edges + len(c.added.src) for r, c in zip(schema.relations, self._changes.edges, strict=True))
        with building(memory, 2 * edges) as image, closing(Scratch()) as scratch:
            for number, (old, change) in enumerate(zip(schema.node_types, self._changes.nodes, strict=True)):
                nodes = UpdatedNodes(self._old, number, schema.names.get(old.name), change, self._strict, scratch)
                nodes.add_to(image, self._node_time_types[number])
                self._nodes.append(nodes)
            for number, edge_change in enumerate(self._changes.edges):
                self._add_relation(image, number, edge_change)
            named = zip(schema.node_types, self._nodes, strict=True)
            names = {old.name: nodes.names for old, nodes in named if nodes.names is not None}
            self._nodes.clear()
            return *image.store(memory, kind, placement), names

    def _add_relation(self, image: ImageBuilder, number: int, change: EdgeChange) -> None:
        relation, time_type = self._schema.relations[number], self._edge_time_types[number]
        rows, targets = self._nodes[relation.rows], self._nodes[relation.targets]
        ends = (targets, rows) if relation.direction == "in" else (rows, targets)
        dedupe = relation.dedupe if self._dedupe is None else self._dedupe
        has_order = time_type is not None or self._node_time_types[relation.targets] is not None
        old, removed = RelationReader(self._old, number, time_type, change.before, has_order), _removed(change, *ends)
        is_local = rows.moves is None and targets.moves is None and change.before is None and self._keeps_times(number)
        if is_local and rows.is_unchanged and targets.is_unchanged and not (len(change.added.src) or len(removed[0])):
            image.copy_relation(replace(relation, dedupe=dedupe), old.sections())
            return

        added = replace(change.added, dedupe=dedupe)
        if change.added_ends:
            src, dst = (nodes.added_keys(name) for nodes, name in zip(ends, change.added_ends, strict=True))
            added = replace(added, src=src, dst=dst)
        if added.times is not None:
            added = replace(added, times=converted(added.times, time_type))
        on_repeat = _warn_of_repeats if dedupe is None else lambda: None
        revision = Revision(old, rows.moves, targets.moves, removed, is_local, on_repeat)
        image.add_edges(relation.name, added, relation.reverse, revision)

    def _keeps_times(self, number: int) -> bool:
        """Whether the relation's edges have the times that they had, in the type that they had."""
        relation = self._schema.relations[number]
        if relation.has_own_times:
            return str(self._edge_time_types[number]) == relation.time_dtype
        of_neighbors = self._node_time_types[relation.targets]
        is_same_type = of_neighbors is None or str(of_neighbors) == relation.time_dtype
        return is_same_type and self._changes.nodes[relation.targets].times is None


def _removed(change: EdgeChange, sources: UpdatedNodes, targets: UpdatedNodes) -> tuple[Ids, Ids]:
    """It leaves out the edges of nodes that go, or never were."""
    if change.removed_ends is None:
        return _NO_KEYS, _NO_KEYS
    src, src_stays = sources.unlinked_keys(change.removed_ends[0])
    dst, dst_stays = targets.unlinked_keys(change.removed_ends[1])
    return src[src_stays & dst_stays], dst[src_stays & dst_stays]


def _warn_of_repeats() -> None:
    warn(
        "an added edge repeats another, and was kept. The table was first saved in format version 1, which does not "
        "say whether it was built with dedupe; say dedupe=True or dedupe=False"
    )
