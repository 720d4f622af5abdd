"""Draws in proportion to the edges' weights."""

from collections.abc import Mapping
from typing import ClassVar

from edgepack.sampling.methods._method import Request
from edgepack.sampling.methods._uniform import Uniform


class Weighted(Uniform):
    """It has the bounds and the arguments of uniform draws, since weights can only rule edges out."""

    function = "choose_by_weight"
    columns: ClassVar[Mapping[str, str]] = {"weights": "weighted=True"}

    @classmethod
    def serves(cls, request: Request) -> bool:
        return request.weighted
