"""Uniform draws, with or without replacement."""

from edgepack.sampling.methods._method import ALL, Method


class Uniform(Method):
    name = "neighbor"
    function = "choose_uniformly"

    def repeats_edges(self, fanout: int) -> bool:
        return self.request.replace and fanout != ALL

    def arguments(self, fanout: int, max_degree: int) -> tuple[int, ...]:
        replace = self.repeats_edges(fanout)
        may_collide = not replace and self.max_picks(fanout, max_degree) < max_degree
        return replace, may_collide
