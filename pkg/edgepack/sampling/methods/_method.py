"""What a sampler needs to know of a way of choosing edges."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from edgepack._errors import InputError

ALL = -1  # The fanout that takes every edge.


class Request(NamedTuple):
    """The caller's arguments that bear on how edges are chosen."""

    method: str = "neighbor"
    replace: bool = False
    weighted: bool = False
    temporal: str | None = None
    disjoint: bool = False


class Method:
    """The defaults describe a method that takes up to ``fanout`` different edges, and has no arguments.

    Each ``fanout`` below is the caller's for one hop, so it is ``ALL`` or positive. ``max_degree`` is positive.
    """

    name: ClassVar[str]  # What the caller gives as ``method=``.
    function: ClassVar[str]  # Its name in the list of cuda/sampling/methods.h.
    columns: ClassVar[Mapping[str, str]] = {}  # The graph's columns that it reads, each with the argument that asks.
    takes_latest: ClassVar[bool] = False  # Whether it honours ``temporal="last"``.

    @classmethod
    def serves(cls, request: Request) -> bool:
        """Methods that share a name tell here which requests are theirs."""
        return True

    def __init__(self, request: Request) -> None:
        """Raise ``InputError`` here for a request that the method cannot honour."""
        if request.temporal == "last" and not self.takes_latest:
            raise InputError(f"method={self.name!r} does not take the latest edges, so it cannot have temporal='last'")
        self.request = request

    def without_times(self) -> "Method":
        """What chooses in a relation that has no times. A temporal batch allows all its edges."""
        return self

    def repeats_edges(self, fanout: int) -> bool:
        """Whether a centre can get one edge twice. If not, a step is bounded by the relation's size."""
        return False

    def max_picks(self, fanout: int, max_degree: int) -> int:
        """The most edges that one centre can get. Memory is taken for that many, and kernels know it as ``fanout``."""
        if fanout == ALL:
            return max_degree
        return fanout if self.repeats_edges(fanout) else min(fanout, max_degree)

    def arguments(self, fanout: int, max_degree: int) -> tuple[int, ...]:
        """Up to four integers or flags, for the parameters of ``function`` that follow the stage."""
        return ()
