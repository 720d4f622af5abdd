"""The nodes of an updated table: which stay, which are new, and the index that each gets."""

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import InputError, UnknownKeyError
from edgepack.backend._encode import drop_repeats
from edgepack.table._dictionary import Dictionary, Text, is_text
from edgepack.table._edges import NO_INDEX, Ids, Indices
from edgepack.table._image import GraphImage
from edgepack.table._names import Names, has_digits_for_a_name, keys_of_text, names_in_arrow
from edgepack.table.pipeline._image import ImageBuilder
from edgepack.table.pipeline._keys import KeySet
from edgepack.table.pipeline._node_times import GivenNodeTimes, check_one_time_each
from edgepack.table.pipeline._scratch import Scratch
from edgepack.table.updating._changes import NodeChange
from edgepack.table.updating._times import TimeType, converted


class UpdatedNodes:
    """One node type. With ``strict``, it is an error to remove what is no node.

    Attributes
    ----------
    names : Names or None
    moves : array or None
        The new index of each old node, or NO_INDEX if it is removed. None if each stays where it is.
    """

    names: Names | None

    def __init__(
        self, image: GraphImage, number: int, names: Names | None, change: NodeChange, strict: bool, scratch: Scratch
    ) -> None:
        self._image, self._number, self._change, self._strict = image, number, change, strict
        self._old, self._old_names, self._old_keys = image.header.node_types[number], names, image.host_keys(number)
        old_keys = self._old_keys.view(np.uint64)
        self._old_set = KeySet.of_sorted(old_keys, scratch) if len(old_keys) else KeySet.of_range(0, 0)
        self._stays = np.ones(self._old.size, np.bool_)
        for argument, ids in change.removed.items():
            indices = self._old_indices(argument, ids)
            self._stays[indices[indices != NO_INDEX]] = False

        added = {argument: ids for argument, ids in change.added.items() if len(ids)}
        if names is not None or (not self._old.size and any(map(is_text, added.values()))):
            self._add_names(added)
        else:
            self._add_keys(added, scratch)
        self.moves: Indices | None = None
        if self._keys is not self._old_set:
            moves = np.full(self._old.size, NO_INDEX, np.uint32)
            moves[self._stays] = self._keys.ranker.ranks(self._new_keys[self._stays])
            self.moves = None if np.array_equal(moves, np.arange(len(moves), dtype=np.uint32)) else moves

    @property
    def is_unchanged(self) -> bool:
        return self.moves is None and self._keys.size == self._old.size

    def added_keys(self, argument: str) -> Ids:
        """That column of the change, as keys of the new table."""
        return self._added.get(argument, np.empty(0, np.int64))

    def unlinked_keys(self, argument: str) -> tuple[Ids, NDArray[np.bool_]]:
        """The same for an end of removed edges, and whether each is a node that stays. Only those have a key."""
        indices = self._old_indices(argument, self._change.unlinked[argument])
        keys, stays = np.zeros(len(indices), np.uint64), indices != NO_INDEX
        keys[stays], stays[stays] = self._new_keys[indices[stays]], self._stays[indices[stays]]
        return keys, stays

    def add_to(self, builder: ImageBuilder, time_type: TimeType) -> None:
        # Keys that have come back as int64 go on doing so, unless the type had no node.
        unsigned = self._old.key_dtype == "uint64" or (
            not self._old.size and any(keys.dtype == np.uint64 for keys in self._added.values())
        )
        builder.add_nodes(self._old.name, self._keys, unsigned, None if time_type is None else self._times(time_type))

    def _add_keys(self, added: dict[str, Ids | Text], scratch: Scratch) -> None:
        self._added = {argument: self._checked_keys(argument, ids) for argument, ids in added.items()}
        self.names, self._new_keys, self._keys = None, self._old_keys.view(np.uint64), self._old_set
        if self._stays.all():
            more = [self._old_set.ranker.unknown(keys) for keys in self._added.values()]
        else:  # A removed node may be added again.
            more = [keys.astype(np.uint64) for keys in self._added.values()]
        if not self._stays.all() or any(map(len, more)):
            keys = np.concatenate([self._new_keys[self._stays], *more])
            keys.sort()
            self._keys = KeySet.of_sorted(drop_repeats(keys), scratch) if len(keys) else KeySet.of_range(0, 0)

    def _add_names(self, added: dict[str, Ids | Text]) -> None:
        old = self._old_names
        text = {
            argument: ids if old is None else self._checked_names(argument, ids, old) for argument, ids in added.items()
        }
        self._added = {} if old is None else {argument: keys_of_text(old, ids) for argument, ids in text.items()}
        self.names, self._new_keys, self._keys = old, self._old_keys.view(np.uint64), self._old_set
        if old is None or not self._stays.all() or any(keys.min() < 0 for keys in self._added.values()):
            dictionary, self._new_keys = Dictionary(), np.zeros(self._old.size, np.uint64)
            survivors = dictionary.encode(
                np.empty(0, np.int64) if old is None else names_in_arrow(old).filter(self._stays)
            )
            codes = {argument: dictionary.encode(ids) for argument, ids in text.items()}
            self.names, ranks = dictionary.finish()
            self._new_keys[self._stays] = ranks[survivors]
            self._added, self._keys = (
                {name: ranks[each] for name, each in codes.items()},
                KeySet.of_range(0, len(ranks)),
            )

    def _old_indices(self, argument: str, ids: Ids | Text) -> Indices:
        """NO_INDEX for what is no node of the old table."""
        if not (len(ids) and self._old.size):
            indices = np.full(len(ids), NO_INDEX, np.uint32)
        elif self._old_names is not None and is_text(ids):
            indices = keys_of_text(self._old_names, ids).astype(np.uint32)
        else:
            indices = self._old_set.ranker.ranks(self._checked_keys(argument, ids))
        if self._strict and (unknown := indices == NO_INDEX).any():
            raise _unknown(argument, ids, unknown, 'to pass over those, say missing="empty"')
        return indices

    def _checked_keys(self, argument: str, ids: Ids | Text) -> Ids:
        if is_text(ids):
            raise InputError(f"{argument} holds names, such as {ids[0].as_py()!r}, but these nodes have integer keys")
        if self._old_names is not None and has_digits_for_a_name(self._old_names):
            raise InputError(
                f"{argument} holds integers, which may be keys or the digits of names, since some of these nodes are "
                "named by digits; give names as strings, which names.decode gives for keys"
            )
        return ids

    def _checked_names(self, argument: str, ids: Ids | Text, names: Names) -> Text:
        """Integers are keys of the old table."""
        if is_text(ids):
            return ids
        if (unknown := self._old_set.ranker.ranks(self._checked_keys(argument, ids)) == NO_INDEX).any():
            raise _unknown(argument, ids, unknown, "these nodes have names, so give a new one as a string")
        return names_in_arrow(names).take(ids)

    def _times(self, dtype: TimeType) -> GivenNodeTimes:
        """A time that is given replaces the stored one."""
        keys, times, given = np.empty(0, np.uint64), np.empty(0, dtype), self._change.times
        if given is not None:
            keys, times = self.added_keys(given.name).astype(np.uint64), converted(given.times, dtype)
            check_one_time_each(given, self._keys.ranker.ranks(keys))
        if self._old.times:
            has_time, stored = self._image.host_node_times(self._number)
            kept = self._stays & has_time & ~np.isin(self._new_keys, keys)
            keys = np.concatenate([keys, self._new_keys[kept]])
            times = np.concatenate([times, converted(stored[kept[has_time]], dtype)])
        return GivenNodeTimes("node_times", keys, times)


def _unknown(argument: str, ids: Ids | Text, unknown: NDArray[np.bool_], advice: str) -> UnknownKeyError:
    at = int(unknown.argmax())
    node = ids[at].as_py() if is_text(ids) else int(ids[at])
    return UnknownKeyError(f"{argument}[{at}] is {node!r}, which is not a node of the graph; {advice}", node)
