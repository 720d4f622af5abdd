"""Which edges a LinkSampler hides, so that a model cannot see its answers. Relations are known by number."""

from collections.abc import Iterable, Mapping

from edgepack._arguments import choice, flag
from edgepack._errors import InputError, warn
from edgepack.sampling._recipe import BY_ID, CENTER_IS_DESTINATION, CENTER_IS_SOURCE, OWN_TIME, Exclusions, Options
from edgepack.table._format import Relation
from edgepack.table._schema import Schema


def link_ends(relation: Relation) -> tuple[int, int]:
    """The node types of a link's source and destination."""
    return (relation.targets, relation.rows) if relation.direction == "in" else (relation.rows, relation.targets)


def _opposite(one: Relation, other: Relation) -> bool:
    return link_ends(one) == link_ends(other)[::-1]


def _check_mode(exclude: object, temporal: bool) -> str | None:
    if isinstance(exclude, str):
        if choice(exclude, "exclude_seed_edges, unless True or False,", ("own_time", "any_time")) == "any_time":
            return exclude
        if not temporal:
            raise InputError("exclude_seed_edges='own_time' needs temporal=; without time, give True")
        return exclude
    if not flag(exclude, "exclude_seed_edges, unless 'own_time' or 'any_time',"):
        return None
    if temporal:
        warn(
            "exclude_seed_edges=True also hides the earlier edges between a link's ends, which are its history. "
            'Give exclude_seed_edges="own_time" to hide only those at the link\'s own time, or "any_time" to hide all.'
        )
    return "any_time"


def _originals(relations: tuple[Relation, ...]) -> list[int]:
    """For each relation, the first of those that are known to have its edges: through ``reverse=``, or by name."""
    numbers = {relation.name: number for number, relation in enumerate(relations)}
    earlier = list(range(len(relations)))

    def original(number: int) -> int:
        return number if earlier[number] == number else original(earlier[number])

    for number, relation in enumerate(relations):
        source, name, target = relation.name
        for reverse in relation.reverse, numbers.get((target, f"rev_{name}", source)):
            if reverse is not None:
                first, second = sorted((original(number), original(reverse)))
                earlier[second] = first
    return [original(number) for number in range(len(relations))]


def _named_reverses(schema: Schema, edge_type: object, given: object) -> dict[int, int]:
    """From ``reverse_edge_type``: the reverse of each relation for which it names one."""
    relations = schema.relations
    if edge_type is None and not isinstance(given, Mapping):  # It serves every type of link that it can.
        reverse = schema.relation_number(given)
        served = [n for n, each in enumerate(relations) if n != reverse and _opposite(each, relations[reverse])]
        if not served:
            raise InputError(f"reverse_edge_type is {relations[reverse].name!r}, but no relation has the opposite ends")
        return dict.fromkeys(served, reverse)
    pairs = given.items() if isinstance(given, Mapping) else [(edge_type, given)]
    named = {schema.relation_number(name): schema.relation_number(reverse) for name, reverse in pairs}
    for number, reverse in named.items():
        if not _opposite(relations[number], relations[reverse]):
            raise InputError(
                f"reverse_edge_type gives {relations[reverse].name!r} as the reverse of {relations[number].name!r}, "
                "but it does not have the opposite ends"
            )
    return {reverse: number for number, reverse in named.items()} | named


class Exclusion:
    """A sampler's ``exclude_seed_edges`` and ``reverse_edge_type``, checked."""

    def __init__(
        self, schema: Schema, options: Options, exclude: object, edge_type: object, reverse_edge_type: object
    ) -> None:
        self.mode = _check_mode(exclude, options.temporal)
        self._relations, self._options = schema.relations, options
        self._originals = _originals(self._relations)
        self._no_other_reverse = reverse_edge_type is False
        self._named: dict[int, int] = {}
        if reverse_edge_type is not None and not self._no_other_reverse:
            if self.mode is None:
                raise InputError("reverse_edge_type says where to hide the links, so it needs exclude_seed_edges")
            self._named = _named_reverses(schema, edge_type, reverse_edge_type)
        self._checked: dict[int, Exclusions] = {}

    def exclusions(self, relation: int) -> Exclusions:
        """For each relation that holds links of this one, the ends of a link that its centres can be."""
        if self.mode is None:
            return ()
        source, destination = link_ends(self._relations[relation])
        when = OWN_TIME * (self.mode == "own_time")
        rows = {number: self._relations[number].rows for number in self._holders(relation)}
        return tuple(
            (number, CENTER_IS_SOURCE * (centers == source) | CENTER_IS_DESTINATION * (centers == destination) | when)
            for number, centers in rows.items()
        )

    def checked_exclusions(self, relation: int) -> Exclusions:
        """The same, with a warning, the first time, if some other relation may hold the links too."""
        if relation not in self._checked:
            if self.mode is not None and (suspects := self._suspects(relation)):
                names = " and ".join(repr(self._relations[number].name) for number in suspects[:3])
                warn(
                    f"exclude_seed_edges does not hide links of {self._relations[relation].name!r} in {names}, which "
                    "may hold them in reverse. Give their reverse as reverse_edge_type=, or reverse_edge_type=False "
                    "if it is none of those."
                )
            self._checked[relation] = self.exclusions(relation)
        return self._checked[relation]

    def with_ids(self, exclusions: Exclusions, relations: Iterable[int]) -> Exclusions:
        """Adds that these relations hide edges by id, and so do those that share their ids through ``reverse=``."""
        flags = dict(exclusions)
        for relation in relations:
            reverse = self._relations[relation].reverse
            for number in [relation] if reverse is None else [relation, reverse]:
                flags[number] = flags.get(number, 0) | BY_ID
        return tuple(sorted(flags.items()))

    def warn_of_copies(self, relations: list[int]) -> None:
        """Warn if an edge that is hidden by its id in these relations may still be there under another id."""
        for relation in relations:
            stored = self._relations[relation]
            if stored.dedupe and stored.num_edges < stored.num_inputs * (2 if stored.direction == "both" else 1):
                warn(
                    "exclude_edge_ids hides nothing for the id of a repeated edge that dedupe=True dropped. Give the "
                    "ids that the table kept, which edges() returns, or use exclude_seed_edges."
                )
            for number, each in enumerate(self._options.relations):
                is_copy = self._originals[number] == self._originals[relation] and number != stored.reverse
                if is_copy and number not in relations and any(each.fanouts):
                    warn(
                        f"exclude_edge_ids does not hide edges of {stored.name!r} in {self._relations[number].name!r}, "
                        "which has ids of its own. Give a mapping with the ids of both edge types."
                    )

    def _reverses_named(self, relation: int) -> list[int]:
        original = self._originals[relation]
        return [reverse for number, reverse in self._named.items() if self._originals[number] == original]

    def _holders(self, relation: int) -> list[int]:
        originals = {self._originals[number] for number in (relation, *self._reverses_named(relation))}
        return [number for number, original in enumerate(self._originals) if original in originals]

    def _suspects(self, relation: int) -> list[int]:
        """The other originals with the opposite ends, if a batch can have their edges and the caller has not spoken."""
        if self._no_other_reverse or self._reverses_named(relation):
            return []
        own, pairs = self._originals[relation], zip(self._originals, self._options.relations, strict=True)
        sampled = {original for original, each in pairs if each.num_edges and any(each.fanouts)} - {own}
        return [number for number in sorted(sampled) if _opposite(self._relations[own], self._relations[number])]
