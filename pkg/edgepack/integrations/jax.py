"""JAX: a loader whose batches all have one shape, and a conversion that never narrows."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._arguments import instance, integer
from edgepack._errors import InputError, OutOfMemoryError
from edgepack.integrations._loader import BaseLoader, Fields
from edgepack.integrations._require import cannot_use_gpu, require
from edgepack.integrations._seeds import Rows
from edgepack.memory.arrays._array import Array, alias, block_of
from edgepack.partition._part import refuse
from edgepack.sampling._buffers import free_workspace
from edgepack.sampling._neighbors import buffer_maker
from edgepack.sampling._protocols import AnySampler, SamplesLinks
from edgepack.table._slots import SlotTable, empty_slots

jax = require("jax", "jax")

__all__ = ["Loader", "to_jax"]

_ALIGNMENT = 64
_X64 = "call jax.config.update('jax_enable_x64', True)"


def to_jax(array: Array) -> Any:
    """``array`` as a JAX array over the same memory. Only a misaligned one, as ``batch.center`` may be, is copied.

    Unlike ``jnp.from_dlpack``, it refuses a 64-bit type that JAX would narrow, and on a GPU it keeps the memory from
    being reused while JAX's queued work may read it.
    """
    if _narrows(instance(array, "array", Array).dtype):
        raise InputError(
            f"JAX would silently narrow this {array.dtype} array to 32 bits. Pass indices rather than keys, from a "
            f"sampler with index_dtype='int32', or {_X64}."
        )
    aligned = alias(array, alignment=_ALIGNMENT)
    if array.device != "cpu":
        _check_gpu(array.device)
        # JAX names a stream on which it only waits, and lets go of a buffer once its last reader has been queued.
        block_of(aligned).record_unknown_stream()
    return jax.dlpack.from_dlpack(aligned)


class Loader(BaseLoader):
    """Yields dicts of JAX arrays whose shapes never change, so that a ``jax.jit`` step is compiled once.

    A batch has ``indices``, ``edge_index``, ``nodes_per_hop``, ``edges_per_hop`` and ``features``, and ``seed_index``
    if it is disjoint; links add ``src_index``, ``dst_index`` and any ``neg_index``; walks have ``indices`` and
    ``lengths``. Only with ``jax_enable_x64`` are there ``nodes``, ``edge_ids``, ``edge_times`` and ``edge_weights``.
    Padding is as in ``BatchBuffers``, and features are zero there. No batch is ever overwritten.

    ``input_id`` has ``batch_size`` entries: the places of the batch's seeds in ``seeds``, then -1. It is all -1 if the
    last step had no seed left for this rank.

    Parameters
    ----------
    sampler : NeighborSampler, LinkSampler or RandomWalker
        With ``index_dtype="int32"``, unless JAX has 64-bit types.
    max_nodes, max_edges : int or mapping, optional
        As for ``NeighborSampler.buffers``. A batch that does not fit raises ``OutOfMemoryError``.
    max_values : mapping from name to int, optional
        For each ``SlotTable`` among the features, the length to which its values are padded.
    **options
        Those of ``edgepack.integrations.torch.Loader``, but for ``pairs``. On a GPU, ``prefetch`` has no effect.
    """

    def __init__(
        self,
        sampler: AnySampler,
        seeds: object = None,
        batch_size: int | None = None,
        *,
        max_nodes: int | Mapping[str, int] | None = None,
        max_edges: int | Mapping[Any, int] | None = None,
        max_values: Mapping[str, int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(sampler, seeds, batch_size, **options)
        if self._lockstep:
            refuse("JAX's loader", "Its batches have one shape, which ranks cannot draw for each other")
        # XLA captures CUDA graphs while it runs a step, and another thread that waited for the device would end the
        # capture. No thread is needed anyway: a step returns once it is queued, and the next batch is sampled under it.
        self._prefetch &= self._gpu is None
        if self._pairs is not None:
            raise InputError("pairs have no fixed shape; make them yourself, and pass each to to_jax")
        self._max_values = {
            name: integer(count, f"max_values[{name!r}]", 0) for name, count in (max_values or {}).items()
        }
        for name, table in self._features.items():
            if isinstance(table, SlotTable) and name not in self._max_values:
                raise InputError(f"features[{name!r}] is ragged, so it has no fixed shape without max_values[{name!r}]")
            if isinstance(table, SlotTable) and _narrows(np.dtype(np.int64)):
                raise InputError(f"JAX would narrow the offsets of features[{name!r}], which are int64; {_X64}.")
            if _narrows(table.dtype):
                raise InputError(f"JAX would narrow features[{name!r}] from {table.dtype}. Store 32 bits, or {_X64}.")
        self._wide = not _narrows(np.dtype(np.int64))
        if getattr(sampler, "edge_values", False) and not self._wide:
            raise InputError(f"JAX would narrow the 64-bit times and weights of edge_values=True; {_X64}.")
        size = self._schedule.batch_size
        self._new_buffers: Callable[[], Any]
        if self._takes_walks:
            if max_nodes is not None or max_edges is not None:
                raise InputError("walks have one shape already, and take no max_nodes or max_edges")
        elif not hasattr(sampler, "sample_into"):
            raise InputError(f"batches of one shape need buffers and sample_into, which {sampler!r} lacks")
        elif isinstance(sampler, SamplesLinks):
            self._new_buffers = functools.partial(sampler.buffers, max_nodes, max_edges, max_links=size)  # type: ignore[attr-defined]
        else:
            usual = getattr(sampler, "batch_size", None)
            if size > (usual or size) and None in (max_nodes, max_edges):
                raise InputError(f"batch_size is {size}, but the sampler's is {usual}; make them equal")
            self._new_buffers = buffer_maker(sampler, max_nodes, max_edges)
        if not self._wide and (
            _narrows(getattr(sampler, "index_dtype", np.dtype(np.int32))) or len(self._seeds) > 2**31
        ):
            raise InputError(f"JAX would narrow 64-bit indices. Give the sampler index_dtype='int32', or {_X64}.")

    def _prepare(self, order: Rows, epoch: int, step: int) -> Fields:
        fields = super()._prepare(order, epoch, step)
        rows, real = fields["input_id"], not fields.pop("is_padding")
        del fields["batch_size"]
        by_type = isinstance(rows, dict)
        fields["input_id"] = {kind: self._pad(rows[kind], real) for kind in rows} if by_type else self._pad(rows, real)
        return fields

    def _pad(self, rows: Rows, real: bool) -> NDArray[Any]:
        padded = np.full(self._schedule.batch_size, -1, np.int64 if self._wide else np.int32)
        padded[: len(rows)] = rows if real else -1
        return padded

    def _sample(self, rows: Mapping[str | None, Rows], random_seed: tuple[int, ...]) -> Fields:
        sampler: Any = self._sampler
        wide = ["nodes", "edge_ids", "edge_times", "edge_weights"] * self._wide
        if self._takes_walks:
            walks = super()._sample({None: np.resize(rows[None], self._schedule.batch_size)}, random_seed)
            return {name: walks[name] for name in ["indices", "lengths", *wide] if name in walks}
        # JAX takes an array to be immutable, and we cannot tell when it has finished, so each batch has its own.
        buffers = self._new_buffers()
        arguments, keywords = self._seeds.arguments(rows)
        sampler.sample_into(buffers, *arguments, random_seed=random_seed, **keywords).check()
        names = "indices", "edge_index", "seed_index", "src_index", "dst_index", "neg_index", *wide
        fields = {name: getattr(buffers, name, None) for name in names}
        fields |= {name: _counts(getattr(buffers, name)) for name in ("nodes_per_hop", "edges_per_hop")}
        free_workspace(buffers)
        fields |= self._gather(buffers)
        return {name: value for name, value in fields.items() if value is not None}

    def _rows_of(self, name: str, wanted: Any, **options: Any) -> Any:
        table = self._features[name]
        if not isinstance(table, SlotTable):
            return super()._rows_of(name, wanted, **options)
        capacity = self._max_values[name]
        offsets, values = table.gather(wanted, out=empty_slots(table, wanted, capacity), **options)
        if (total := int(offsets.numpy()[-1])) > capacity:
            raise OutOfMemoryError(f"features[{name!r}] has {total} values in a batch, but max_values is {capacity}")
        return offsets, values

    def _ranks(self) -> tuple[int, int]:
        return jax.process_index(), jax.process_count()

    def _side_stream(self, gpu: int) -> object:
        _check_gpu(f"cuda:{gpu}")
        return None  # JAX's streams do not wait for the legacy one.

    def _tensor(self, array: Any) -> Any:
        return to_jax(array) if isinstance(array, Array) else jax.numpy.asarray(array)

    def _pack(self, fields: Fields) -> Any:
        return fields


def _check_gpu(device: str) -> None:
    try:
        jax.devices("cuda")
    except RuntimeError as error:
        raise cannot_use_gpu("JAX", device, 'Install "jax[cuda12]" or "jax[cuda13]"') from error


def _narrows(dtype: np.dtype[Any]) -> bool:
    return bool(jax.dtypes.canonicalize_dtype(dtype) != dtype)


def _counts(counts: Any) -> Any:
    """The counts and the status lie in the workspace, so they are copied out before that is freed."""
    if isinstance(counts, dict):
        return {kind: _counts(each) for kind, each in counts.items()}
    return counts.numpy().astype(np.int32)
