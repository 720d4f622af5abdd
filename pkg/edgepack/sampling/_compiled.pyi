from typing import final

from edgepack.sampling._plan import SeedCounts, Segment
from edgepack.sampling._recipe import Recipe

@final
class CompiledRecipe:
    @property
    def recipe(self) -> Recipe: ...
    def __init__(self, recipe: Recipe) -> None: ...

@final
class Plan:
    @property
    def compiled(self) -> CompiledRecipe: ...
    @property
    def seeds(self) -> SeedCounts: ...
    @property
    def segment(self) -> Segment: ...
    @property
    def finishes(self) -> bool: ...
    @property
    def workspace_bytes(self) -> int:
        """What the segment needs if it is a batch's first."""
    @property
    def result_bytes(self) -> int: ...
    def __init__(self, compiled: CompiledRecipe, seeds: SeedCounts, segment: Segment) -> None: ...
