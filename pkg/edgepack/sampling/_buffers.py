"""BatchBuffers: the fixed-shape form of a batch, for CUDA graphs and ``jax.jit``."""

from typing import Any

from edgepack._errors import InputError, OutOfMemoryError, UnknownKeyError
from edgepack.memory._array import Array
from edgepack.memory._heap import Block
from edgepack.sampling import _fixed
from edgepack.sampling._compiled import Plan
from edgepack.sampling._fields import FIELD_NAMES, SeedFault, public_fields
from edgepack.sampling._sampler import Sampler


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
        self._plan = plan  # Every call has its own, with the same capacities.
        self._captured: list[object] = []
        fields, self.status = _fixed.arrays(graph._views[sampler._pool], plan, block)
        self._keys = [each.nodes for each in fields.nodes]
        vars(self).update(zip(FIELD_NAMES, public_fields(fields, self._header, graph._typed), strict=True))

    def check(self, *, stream: object = None) -> None:
        """Wait for ``stream``, and raise what ``status`` says of the last call or replay."""
        unknown, nan_time, overflow = _fixed.faults(self._plan, self._block, stream)
        if unknown and self._sampler._strict:
            key = int(self._keys[unknown.node_type].numpy(stream=stream)[unknown.place])
            raise UnknownKeyError(f"seeds{self._item(unknown)} is {key}, which is not a key of the table", key)
        if nan_time:
            raise InputError(f"seed_times{self._item(nan_time)} is NaN")
        if overflow is None:
            return
        (hop, node_type, relation), capacity = overflow, self._plan.segment
        if node_type is not None:
            full = f"max_nodes{self._label(self._header.node_types[node_type].name)}={capacity.nodes[node_type]}"
        elif relation is not None:
            full = f"max_edges{self._label(self._header.relations[relation].name)}={capacity.edges[relation]}"
        raise OutOfMemoryError(f"hop {hop + 1} of the batch did not fit {full}; make larger buffers")

    def _label(self, kind: object) -> str:
        return f"[{kind!r}]" if self._sampler._graph._typed else ""

    def _item(self, fault: SeedFault) -> str:
        return f"{self._label(self._header.node_types[fault.node_type].name)}[{fault.place}]"
