"""BatchBuffers: the fixed-shape form of a batch, for CUDA graphs and ``jax.jit``."""

from typing import Any

from edgepack._errors import InputError, OutOfMemoryError, UnknownKeyError
from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._array import Array
from edgepack.sampling import _hops
from edgepack.sampling._batch import arrange
from edgepack.sampling._sampler import Sampler
from edgepack.sampling._workspace import Plan


class BatchBuffers:
    """The fields of a ``Batch`` or ``TypedBatch`` at fixed shapes, which each ``sample_into`` overwrites.

    ``sampler.buffers`` makes them. Past the real entries, ``nodes`` holds 0 and every other field -1.
    ``nodes_per_hop`` and ``edges_per_hop`` are int64 arrays on the device, whose sums are the real sizes.

    Attributes
    ----------
    status : Array
        One int64 on the device: 0, or a sum of ``UNKNOWN_KEY``, ``BAD_TIME`` and ``OVERFLOW``. After an overflow the
        buffers hold a valid batch that ends before the first hop, or relation of a hop, that did not fit.
    """

    UNKNOWN_KEY, BAD_TIME, OVERFLOW = 1, 2, 4

    nodes: Any
    indices: Any
    seed_index: Any
    nodes_per_hop: Any
    edge_index: Any
    neighbor: Any
    center: Any
    edge_ids: Any
    edges_per_hop: Any
    status: Array

    def __init__(self, sampler: Sampler, plan: Plan, block: Block) -> None:
        graph = sampler._graph
        self._sampler, self._header, self._block = sampler, graph._header, block
        self._plan = plan  # Every call has its own, with the same room.
        self._captured: list[object] = []
        nodes, edges, self.status = _hops.fixed_fields(graph._views[sampler._pool], plan, block)
        self._keys = [fields[0] for fields in nodes]
        for name, value in zip(
            BatchBuffers.__annotations__, arrange(self._header, graph._typed, nodes, edges), strict=False
        ):
            setattr(self, name, value)

    def check(self, *, stream: object = None) -> None:
        """Wait for ``stream``, and raise what ``status`` says of the last call or replay."""
        unknown, bad_time, overflow = _hops.fixed_faults(self._plan, self._block, stream)
        if unknown and self._sampler._strict:
            key = int(self._keys[unknown[0]].numpy(stream=stream)[unknown[1]])
            raise UnknownKeyError(f"seeds{self._item(*unknown)} is {key}, which is not a key of the table", key)
        if bad_time:
            raise InputError(f"seed_times{self._item(*bad_time)} is NaN")
        if overflow is None:
            return
        options, room = self._plan.recipe.options, self._plan.stretch.room
        kind: object
        if overflow < options.edge_tally(0):
            number, hop = divmod(overflow, options.hops + 1)
            name, kind, size = "max_nodes", self._header.node_types[number].name, room.nodes[number]
        else:
            number, hop = divmod(overflow - options.edge_tally(0), options.hops)
            name, kind, size, hop = "max_edges", self._header.relations[number].name, room.edges[number], hop + 1
        raise OutOfMemoryError(
            f"hop {hop} of the batch did not fit {name}{self._label(kind)}={size}; make larger buffers"
        )

    def _label(self, kind: object) -> str:
        return f"[{kind!r}]" if self._sampler._graph._typed else ""

    def _item(self, node_type: int, place: int) -> str:
        return f"{self._label(self._header.node_types[node_type].name)}[{place}]"
