"""Carries the messages of partitioned tables over torch.distributed, on a process group of their own.

Sizes and faults always go over gloo, and the bytes of GPUs over NCCL if the caller's group has it. An NCCL kernel thus
starts only once every rank is known to be about to start its own, and never spins beside training for one that is late.
"""

import os
import uuid
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgepack._errors import DeviceError, InputError
from edgepack.integrations._require import require
from edgepack.integrations._torch_ranks import job_store, ranks
from edgepack.partition._channel import Channel

torch = require("torch", "torch")

# Each of the caller's groups has one channel, so that all its tables share one order of calls.
_channels: "weakref.WeakKeyDictionary[Any, Channel]" = weakref.WeakKeyDictionary()


class TorchTransport:
    """Making one is collective. A ``parent`` of None stands for a process that is alone, and never sends.

    Its groups do not come from ``new_group``, which ranks outside the parent would have to call too.
    """

    def __init__(self, parent: Any) -> None:
        self.rank, self.ranks, self._has_nccl = 0, 1, parent is not None and has_nccl(parent)
        self._groups: dict[str, Any] = {}  # By the type of device.
        self._streams: dict[Any, Any] = {}
        self._in_flight: list[list[Any]] = []  # A collective that has failed may yet write to its tensors.
        if parent is None or parent.size() == 1:
            return
        self.rank, self.ranks = parent.rank(), parent.size()
        self._timeout = _timeout_of(parent)
        try:
            self._connect(_new_store(parent))
        except RuntimeError as error:
            raise DeviceError(
                f"rank {self.rank} lost contact with another while the ranks were connecting. That rank has died, or "
                f"did not call load within the group's timeout. The transport says: {error}"
            ) from error
        # The groups end with their parent, or else before Python does, whose exit their threads could abort.
        weakref.finalize(parent, _close, self._groups, os.getpid())

    def _connect(self, store: Any) -> None:
        distributed, member = torch.distributed, (self.rank, self.ranks)
        self._groups["cpu"] = distributed.ProcessGroupGloo(
            distributed.PrefixStore("gloo", store), *member, self._timeout
        )
        if self._has_nccl:
            options = distributed.ProcessGroupNCCL.Options(is_high_priority_stream=True)
            options._timeout = self._timeout
            self._groups["cuda"] = distributed.ProcessGroupNCCL(
                distributed.PrefixStore("nccl", store), *member, options
            )

    def reaches(self, device: str) -> bool:
        # NCCL tells PyTorch's allocator of each tensor that it uses, and this allocator refuses those of others.
        return device == "cpu" or (self._has_nccl and torch.cuda.get_allocator_backend() != "cudaMallocAsync")

    def send_numbers(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        sent = torch.tensor(np.ascontiguousarray(rows))
        received = torch.empty_like(sent)
        self._all_to_all(received, sent, [], [])
        return np.array(received.numpy())

    def send_bytes(self, outbox: Any, sent: Sequence[int], inbox: Any, received: Sequence[int]) -> None:
        device = torch.device(getattr(outbox, "device", "cpu"))
        with ExitStack() as stack:
            if device.type == "cuda":  # Both boxes are ready, so the transfer need not wait for any other stream.
                if device not in self._streams:
                    self._streams[device] = torch.cuda.Stream(device, priority=-1)
                stack.enter_context(torch.cuda.device(device))
                stack.enter_context(torch.cuda.stream(self._streams[device]))
            self._in_flight.append(tensors := [_tensor(box, device) for box in (inbox, outbox)])
            self._all_to_all(tensors[0], tensors[1], list(received), list(sent))
            if device.type == "cuda":
                self._streams[device].synchronize()
            for tensor in self._in_flight.pop():
                tensor.set_()  # The group's own threads hold a tensor for a while, which must not keep the memory.

    def _all_to_all(self, inbox: Any, outbox: Any, received: list[int], sent: list[int]) -> None:
        if (group := self._groups.get(inbox.device.type)) is None:
            raise InputError("the process group of a partitioned table has been destroyed")
        work = group.alltoall_base(inbox, outbox, received, sent, torch.distributed.AllToAllOptions())
        # Without a timeout, NCCL's wait only orders the streams, and so would not see a transfer fail.
        work.wait(self._timeout) if inbox.is_cuda else work.wait()


def _tensor(box: Any, device: Any) -> Any:
    return torch.from_dlpack(box) if len(box) else torch.empty(0, dtype=torch.uint8, device=device)


def has_nccl(group: Any) -> bool:
    return "nccl" in torch.distributed.get_backend_config(group) and bool(torch.cuda.is_available())


def _timeout_of(group: Any) -> timedelta:
    """PyTorch has no public way to read it."""
    device = torch.device("cpu" if "cpu:" in torch.distributed.get_backend_config(group) else "cuda")
    backend = group._get_backend(device)
    options = getattr(getattr(backend, "wrapped_pg", backend), "options", None)  # TORCH_DISTRIBUTED_DEBUG wraps it.
    timeout: timedelta = getattr(options, "_timeout", torch.distributed.default_pg_timeout)
    return timeout


def _new_store(parent: Any) -> Any:
    """A corner of the job's store that nobody has used, even before a restart. The group's first rank names it."""
    name = [uuid.uuid4().hex]
    torch.distributed.broadcast_object_list(name, torch.distributed.get_global_rank(parent, 0), parent)
    return job_store(name[0])


def _close(groups: dict[str, Any], process: int) -> None:
    if os.getpid() != process:  # A forked child has none of the groups' threads.
        return
    if (nccl := groups.get("cuda")) is not None:
        nccl.shutdown() if hasattr(nccl, "shutdown") else nccl._shutdown()  # Older releases have only the second.
    groups.clear()


def parent_group(group: object) -> Any:
    """The caller's group, or None outside torchrun."""
    distributed = torch.distributed
    if group is None:
        ranks()  # It refuses a job of several ranks that has no group yet.
        return distributed.group.WORLD if distributed.is_available() and distributed.is_initialized() else None
    if not isinstance(group, distributed.ProcessGroup):
        raise InputError(f"group must be a ProcessGroup that this rank belongs to, not {group!r}")
    return group


def channel_for(parent: Any) -> Channel:
    """The first call for a group is collective."""
    key = torch if parent is None else parent
    if key not in _channels:
        _channels[key] = Channel(TorchTransport(parent))
    return _channels[key]
