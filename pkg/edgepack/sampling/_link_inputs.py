"""What one call gives a LinkSampler, and the sizes that follow from it. Types and relations are known by number."""

from collections.abc import Mapping
from typing import NamedTuple

from edgepack._errors import InputError, UnknownKeyError
from edgepack.sampling._negatives import Negatives
from edgepack.sampling._plan import SeedCounts
from edgepack.sampling._recipe import Exclusions
from edgepack.table._schema import Schema

# These are the values of LinkInput in cuda/sampling/links.h.
SOURCE_KEYS, DESTINATION_KEYS, NEGATIVE_KEYS, EXCLUDED_IDS = range(4)


class ExcludedIds(NamedTuple):
    relation: int
    name: str  # What an error calls them.
    ids: object


class GivenLinks(NamedTuple):
    relation: int
    ends: tuple[int, int]  # The node types of the sources and of the destinations.
    src: object
    dst: object
    times: object
    drawn: Negatives | None
    own_negatives: object  # Unless this is None, no negative is drawn.
    excluded_ids: list[ExcludedIds]
    exclusions: Exclusions
    needs_set: bool  # Whether the links are hidden at any time, for which the batch keeps a set of them.


class LinkShape(NamedTuple):
    links: int
    k: int  # The negatives of each link.
    triplet: bool

    @classmethod
    def of(cls, links: int, drawn: Negatives | None) -> "LinkShape":
        return cls(links, 0, True) if drawn is None else cls(links, drawn.k, drawn.mode == "triplet")

    def seed_counts(self, node_types: int, ends: tuple[int, int], excluded_ids: int = 0) -> SeedCounts:
        counts, negatives = [0] * node_types, self.links * self.k
        counts[ends[0]] += self.links + (0 if self.triplet else negatives)
        counts[ends[1]] += self.links + negatives
        # Rounding up lets calls with different numbers of ids share a plan.
        return SeedCounts(tuple(counts), self.links, excluded_ids and 1 << (excluded_ids - 1).bit_length())

    def describe_negatives(self) -> str:
        return f"{self.k} {'triplet' if self.triplet else 'binary'} negatives a link" if self.k else "no negatives"


def shape_of_negatives(shape: tuple[int, ...], links: int) -> LinkShape:
    """That of links whose own negatives are an array of this shape."""
    *sides, rows, k = (*shape, 1) if len(shape) == 1 else shape or (-1, 0)
    if sides not in ([], [2]) or rows != links or k == 0:
        raise InputError(
            f"negatives must have the shape ({links}, k), with k destinations for each link, or (2, {links}, k) "
            f"with sources and destinations; not {shape}"
        )
    return LinkShape(links, k, not sides)


def check_excluded_ids(schema: Schema, relation: int, given: object) -> list[ExcludedIds]:
    """``relation`` is that of the links, whose ids they are unless a mapping says otherwise."""
    if given is None:
        return []
    found = [ExcludedIds(relation, "exclude_edge_ids", given)]
    if isinstance(given, Mapping):
        found = [ExcludedIds(schema.relation_number(k), f"exclude_edge_ids[{k!r}]", ids) for k, ids in given.items()]
    for number, name, _ in found:
        if not schema.relations[number].edge_ids:
            where = f"edge type {schema.relations[number].name!r}" if schema.typed else "the table"
            raise InputError(f"{name} needs edge ids, and {where} was built without edge_ids=True")
        if sum(other.relation == number for other in found) > 1:
            raise InputError(f"exclude_edge_ids names the edge type {schema.relations[number].name!r} twice")
    return found


def unknown_edge_id(name: str, place: int, given: int | None, count: int) -> UnknownKeyError:
    what = "is not an edge id" if given is None else f"is {given}, which is not an edge id"
    return UnknownKeyError(f"{name}[{place}] {what}; those are below {count}, and -1 is padding", given)
