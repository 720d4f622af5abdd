"""What a sampler returns."""

from dataclasses import dataclass

from edgepack.memory._array import Array
from edgepack.sampling._seed import RandomSeed


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Batch:
    """A sampled subgraph. A *position* is a place in ``nodes``.

    Attributes
    ----------
    nodes : Array
        Keys: the seeds as they were given, then new nodes in order of first appearance.
    indices : Array
        The index of each of ``nodes``, or -1 for an unknown seed.
    edge_index : Array
        Of shape ``(2, edges)``, with the rows ``neighbor`` and ``center``. Grouped by hop, then by centre.
    neighbor, center : Array
        For each edge, the position of the sampled node, and of the node that it was sampled for.
    nodes_per_hop : list of int
        The number of seeds, then of each hop's new nodes.
    edges_per_hop : list of int
    random_seed : int or tuple of int
        Passing this to ``sample`` repeats the batch.
    """

    nodes: Array
    indices: Array
    edge_index: Array
    neighbor: Array
    center: Array
    nodes_per_hop: list[int]
    edges_per_hop: list[int]
    random_seed: RandomSeed

    def __repr__(self) -> str:
        return (
            f"Batch(nodes_per_hop={self.nodes_per_hop}, edges_per_hop={self.edges_per_hop}, "
            f"random_seed={self.random_seed}, device={self.nodes.device!r})"
        )
