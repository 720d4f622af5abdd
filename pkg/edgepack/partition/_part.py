"""What partitioned graphs and feature tables have in common."""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from edgepack._errors import InputError
from edgepack.partition._channel import Channel, Traffic

ON_ONE_MACHINE = "Use the whole table on one machine, where ep.load(path, mmap=True) can read any size"


@dataclass(frozen=True)
class Partition:
    """What one rank holds of a partitioned table.

    Attributes
    ----------
    rank, ranks : int
        This rank's number in its group, and the size of that.
    rows : range, or dict of range
        Its stored rows. For a graph these are indices of nodes, by node type if it has types.
    own_bytes : int
        The bytes of those rows.
    replicated_bytes : dict
        By part, the bytes that every rank has a copy of. All are in the reservation but for "names".
    cached_rows : int
        How many rows of other ranks a feature table keeps.
    """

    rank: int
    ranks: int
    rows: Any
    own_bytes: int
    replicated_bytes: dict[str, int]
    cached_rows: int = 0


class Membership(NamedTuple):
    """What joins one rank's part to the others."""

    channel: Channel
    file: str  # Names the file's contents, alike on all ranks.
    firsts: list[list[int]]  # For each node type, or for the one kind of rows: each rank's first row, and then the end.

    def own_rows(self, kind: int) -> range:
        return range(*self.firsts[kind][self.channel.rank : self.channel.rank + 2])


class Part:
    _membership: Membership

    @property
    def traffic(self) -> Traffic:
        """How many collectives this rank has taken part in, and the bytes that it has sent."""
        return self._membership.channel.traffic()

    def share(self) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("share", "Each rank loads its own part")

    def save(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("save", "The file that it was loaded from serves any number of ranks")

    def updated(self, *arguments: Any, **keywords: Any) -> NoReturn:
        """A partitioned table refuses this."""
        refuse("updated", ON_ONE_MACHINE)

    def __reduce__(self) -> NoReturn:
        refuse("Pickling", "Each rank loads its own part")


def refuse(what: str, advice: str) -> NoReturn:
    raise InputError(f"{what} is not available for a partitioned table. {advice}.")


def membership_of(table: Part) -> Membership:
    return table._membership


def channel_of(*tables: object) -> Channel | None:
    """That of those tables which are partitioned, if any is."""
    channels = {table._membership.channel for table in tables if isinstance(table, Part)}
    if len(channels) > 1:
        raise InputError("the tables are partitioned over different groups of ranks; give all the same group=")
    return channels.pop() if channels else None
