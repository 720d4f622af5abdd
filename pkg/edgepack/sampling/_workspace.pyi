from edgepack.sampling._plan import Stretch
from edgepack.sampling._recipe import Recipe

class Plan:
    recipe: Recipe
    stretch: Stretch
    workspace_bytes: int
    result_bytes: int
    def __init__(self, recipe: Recipe, stretch: Stretch) -> None: ...
