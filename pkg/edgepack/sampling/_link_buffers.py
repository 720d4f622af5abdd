"""LinkBuffers: the fixed-shape form of a batch around links."""

from edgepack._errors import InputError, UnknownKeyError
from edgepack.memory.arrays._array import Array
from edgepack.sampling import _fixed
from edgepack.sampling._buffers import BatchBuffers
from edgepack.sampling._compiled import Plan
from edgepack.sampling._engine import BatchEngine
from edgepack.sampling._exclusion import link_ends
from edgepack.sampling._fields import SeedFault
from edgepack.sampling._link_inputs import (
    DESTINATION_KEYS,
    EXCLUDED_IDS,
    NEGATIVE_KEYS,
    GivenLinks,
    LinkShape,
    unknown_edge_id,
)
from edgepack.sampling._link_seeds import LinkSeeds, link_bytes, link_fields


class LinkBuffers(BatchBuffers):
    """``BatchBuffers`` with the fields of a ``LinkBatch``. ``LinkSampler.buffers`` makes them.

    Attributes
    ----------
    src_index, dst_index, neg_index : Array
        They have the shapes that ``max_links`` links give them, and are -1 past the real links.
    status : Array
        It may also have ``NO_NEGATIVE``: a true negative was not found in 1,024 tries, and has the index -1. Only
        ``sample`` goes on to scan for it.
    """

    NO_NEGATIVE = 8

    src_index: Array
    dst_index: Array
    neg_index: Array | None

    def __init__(self, engine: BatchEngine, plan: Plan, relation: int, shape: LinkShape) -> None:
        self._relation, self._shape, self._ends = relation, shape, link_ends(engine.schema.relations[relation])
        self._links = 0  # The number of links in the last call.
        counts, index_bytes = shape.seed_counts(len(engine.schema.node_types), self._ends), engine.options.index_bytes
        super().__init__(engine, plan)
        self._positions = engine.pool.allocate(link_bytes(counts, index_bytes), engine.batch_owner)
        self.src_index, self.dst_index, self.neg_index = link_fields(self._positions, shape, index_bytes)

    def _fill_links(self, given: GivenLinks, random: object, stream: object) -> None:
        engine, most = self._engine, self._shape
        call, view = engine.open(stream, self._captured)
        with call:
            seeds = LinkSeeds(call, view, engine.options, random, engine.strict, given, engine.kept.negative_weights)
            if seeds.shape.links > most.links:
                raise InputError(f"src has {seeds.shape.links} entries, but max_links is {most.links}")
            if seeds.shape._replace(links=most.links) != most:
                raise InputError(
                    f"the call has {seeds.shape.describe_negatives()}, but the buffers were made for "
                    f"{most.describe_negatives()}; for negatives= of your own, give buffers their num_negatives and "
                    "negatives_mode"
                )
            if seeds.counts.excluded_ids > self._plan.seeds.excluded_ids:
                raise InputError("exclude_edge_ids has more entries than the max_edge_ids of the buffers")
            seeds.pad_to(most.links)
            _fixed.launch(
                call,
                view,
                self._plan_for(seeds.counts, given.ends, given.exclusions),
                seeds,
                self._block,
                self._positions,
            )
            self._links = seeds.shape.links

    def _unknown(self, fault: SeedFault, stream: object) -> UnknownKeyError:
        number, place = fault
        if number >= EXCLUDED_IDS:
            relation = self._schema.relations[number - EXCLUDED_IDS]
            return unknown_edge_id(f"exclude_edge_ids{self._label(relation.name)}", place, None, relation.num_inputs)
        if number == NEGATIVE_KEYS and self.neg_index is not None:
            side, number = divmod(place, self._links * self._shape.k)
            item = f"negatives{[side] * (not self._shape.triplet) + [*divmod(number, self._shape.k)]}"
            position = self.neg_index.numpy(stream=stream).flat[side * self._shape.links * self._shape.k + number]
            is_destination = self._shape.triplet or side == 1
        else:
            is_destination = number == DESTINATION_KEYS
            name, positions = ("dst", self.dst_index) if is_destination else ("src", self.src_index)
            item, position = f"{name}[{place}]", positions.numpy(stream=stream)[place]
        return self._unknown_key(item, self._ends[is_destination], position, stream)

    def _item(self, fault: SeedFault) -> str:
        return f"[{fault.place}]"


def relation_of(buffers: LinkBuffers) -> int:
    return buffers._relation


def fill_links(buffers: LinkBuffers, given: GivenLinks, random: object, stream: object) -> None:
    """Queue a batch. ``random`` is the generator's state, or a vector on the device to make that from."""
    buffers._fill_links(given, random, stream)
