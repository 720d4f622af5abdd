"""What a loader needs of a sampler. Any object that has these members serves, whether or not it is one of ours.

A result must be a dataclass. Its fields that are Arrays, or mappings of those, become a framework's tensors.
"""

from typing import Any, Protocol, runtime_checkable

from edgepack.table._stored import StoredGraph


class _OnDevice(Protocol):
    @property
    def graph(self) -> StoredGraph: ...

    @property
    def device(self) -> str: ...


@runtime_checkable
class SamplesNodes(_OnDevice, Protocol):
    @property
    def temporal(self) -> object:
        """If this is true, ``sample`` is also given ``seed_times``."""

    def sample(self, seeds: Any, /, *, random_seed: Any, stream: Any) -> Any: ...


@runtime_checkable
class SamplesLinks(_OnDevice, Protocol):
    @property
    def temporal(self) -> object:
        """If this is true, ``sample`` is also given ``seed_times``."""

    @property
    def edge_type(self) -> object:
        """That of the links, or None if the graph has only one."""

    def sample(self, src: Any, dst: Any, /, *, random_seed: Any, stream: Any) -> Any: ...


@runtime_checkable
class TakesWalks(_OnDevice, Protocol):
    @property
    def start_type(self) -> str | None:
        """The node type of the starts, or None if the graph has only one."""

    def walk(self, starts: Any, /, *, random_seed: Any, stream: Any) -> Any: ...


AnySampler = SamplesNodes | SamplesLinks | TakesWalks
