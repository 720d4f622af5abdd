"""``Reservation``, and the functions through which the rest of edgepack reaches its pools.

Those are functions rather than methods so that the public class shows only what users may rely on.
"""

import itertools
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol, Self

from edgepack._arguments import instance
from edgepack._errors import InputError
from edgepack._settings import Settings, parse_devices
from edgepack._sizes import parse_size
from edgepack._weak import WeakList
from edgepack.backend._devices import open_device
from edgepack.memory._report import DeviceUsage, Holding, Report
from edgepack.memory.allocator._range import retry_failed_closes
from edgepack.memory.arrays._array import Array, as_vector
from edgepack.memory.arrays._inputs import gpu_of
from edgepack.memory.budget._pool import Pool


class Resource(Protocol):
    """A table or a workspace. Unlike a result, it is of no use once the reservation is closed."""

    def close(self) -> None: ...
    def holdings(self) -> Iterable[Holding]:
        """What it holds outside the heap."""


class Reservation:
    """A memory budget on one device or several. Every table, workspace and result comes out of one.

    An argument that is None is taken from its ``EDGEPACK_*`` variable, or else is the default.

    Parameters
    ----------
    devices : str or list of str, default "auto"
        ``"cpu"``, ``"cuda:N"``, ``"cuda"`` (the current context's GPU, else GPU 0), ``"auto"`` (the same, or the
        CPU on a machine with no driver or no GPU; with a warning, also if the GPU is too old), or a list of GPUs.
    limit : int or str, optional
        A hard cap for each device, such as ``"8GiB"``. With no cap, memory is mapped on demand, short of the
        device's last 5%.
    fraction : float, optional
        The cap as a share of the device's total memory.
    preallocate : bool, optional
        Whether to take the memory at once. By default, yes if there is a cap.
    spill : {"none", "host"}, default "none"
        With ``"host"``, the parts of tables that do not fit live in pinned host memory.

    Examples
    --------
    >>> with ep.Reservation("cpu", limit="64MiB") as memory:
    ...     buffer = memory.allocate("1MiB", owner="embeddings")
    ...     print(memory.report())
    device      limit   reserved      used      peak
    cpu     64.00 MiB  64.00 MiB  1.00 MiB  1.00 MiB
    <BLANKLINE>
    owner       part  where      size
    embeddings        cpu    1.00 MiB
    """

    def __init__(
        self,
        devices: str | Sequence[str] | None = None,
        *,
        limit: int | str | None = None,
        fraction: float | None = None,
        preallocate: bool | None = None,
        spill: str | None = None,
    ) -> None:
        self._pools: list[Pool] = []
        self._resources = WeakList[Resource]()
        self._serials: defaultdict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        self._settings = Settings.resolve(
            devices=devices, limit=limit, fraction=fraction, preallocate=preallocate, spill=spill
        )
        try:
            backends = [
                open_device(name, self._settings.threads, self._settings.cpu_level) for name in self._settings.devices
            ]
            for i, backend in enumerate(backends):
                self._pools.append(Pool(backend, self._settings, listings=backends[i:].count(backend)))
        except BaseException:
            self.close()
            raise

    @property
    def devices(self) -> tuple[str, ...]:
        """The devices in use, each as ``"cpu"`` or ``"cuda:N"``."""
        return tuple(pool.backend.name for pool in self._pools)

    @property
    def settings(self) -> Settings:
        """The settings that it was made with."""
        return self._settings

    @property
    def limit(self) -> int:
        """The cap in bytes. This and the figures below are summed over devices; ``report`` splits them."""
        return sum(pool.budget.limit for pool in self._pools)

    @property
    def reserved(self) -> int:
        """Bytes taken from the devices, in use or not."""
        return sum(pool.reserved for pool in self._pools)

    @property
    def used(self) -> int:
        """Bytes that have an owner."""
        return sum(pool.used for pool in self._pools)

    @property
    def peak(self) -> int:
        """The most that ``used`` has been on each device."""
        return sum(pool.peak for pool in self._pools)

    @property
    def closed(self) -> bool:
        """Whether ``close`` has been called."""
        return self._pools[0].closed

    def allocate(self, nbytes: int | str, *, owner: str = "user", device: str | None = None) -> Array:
        """Uninitialised bytes on ``device``, by default the first. They are freed with the array."""
        pool, size = pool_on(self, device), parse_size(nbytes, "nbytes")
        owner = str(instance(owner, "owner", str))
        pool.backend.check_process()
        if size > pool.budget.cap:
            raise pool.out_of_memory(size, owner)
        return as_vector(pool.allocate(size, owner), size, "uint8")

    def trim(self) -> int:
        """Give unused pages back to the devices, preallocated ones too, and return how many bytes that was.

        It waits for the devices' queued work. Afterwards, memory is mapped on demand up to the same limit.
        """
        before = self.reserved
        retry_failed_closes()
        for pool in self._pools:
            pool.backend.check_process()
            pool.trim()
        return max(before - self.reserved, 0)

    def report(self) -> Report:
        """Who holds which bytes: print it, or read its ``devices``, ``holdings`` and ``owners``."""
        holdings = [holding for resource in self._resources for holding in resource.holdings()]
        holdings.sort(key=lambda holding: holding.owner)
        holdings += [
            Holding(owner, None, pool.backend.name, nbytes)
            for pool in self._pools
            for owner, nbytes in sorted(pool.holders.copy().items())
        ]
        usage = (DeviceUsage(p.backend.name, p.budget.limit, p.reserved, p.used, p.peak) for p in self._pools)
        return Report(tuple(usage), tuple(holdings))

    def close(self) -> None:
        """Refuse new work, and free tables and workspaces. A live result keeps its pages until it is dropped."""
        for pool in self._pools:
            pool.closed = True
        for resource in self._resources:
            resource.close()
        for pool in self._pools:
            pool.trim()
        retry_failed_closes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # Results can outlive a reservation, and keep its pools alive. Those must not keep their free pages meanwhile.
        if not sys.is_finalizing():
            for pool in getattr(self, "_pools", ()):
                pool.closed = True
                pool.rebalance()

    def __repr__(self) -> str:
        return f"Reservation({list(self.devices)}, limit={self.limit}, used={self.used})"

    def __reduce__(self) -> str:
        raise InputError("tables and reservations cannot be pickled: send table.share(), and ep.attach() it")


def pools_of(memory: Reservation) -> Sequence[Pool]:
    """One pool for each entry of ``memory.devices``."""
    return memory._pools


def pool_on(memory: Reservation, device: str | None = None) -> Pool:
    """The pool on the device that a caller named, or by default the first."""
    if device is None:
        return memory._pools[0]
    names = parse_devices(device, "device")
    if len(names) > 1:
        raise InputError(f"device must be one device, not {device!r}")
    name = open_device(names[0]).name if names[0] in ("auto", "cuda") else names[0]
    if name not in memory.devices:
        raise InputError(f"device is {name!r}, but the reservation is on {', '.join(memory.devices)}")
    return memory._pools[memory.devices.index(name)]


def pool_near(memory: Reservation, values: object) -> Pool:
    """The pool on the GPU that an input lies on, else the first."""
    name = f"cuda:{gpu_of(values)}"
    return pool_on(memory, name if name in memory.devices else None)


def new_owner(memory: Reservation, kind: str) -> str:
    """A name for the report that is unique in this reservation, such as "GraphTable 2"."""
    return f"{kind} {next(memory._serials[kind])}"


def register(memory: Reservation, resource: Resource) -> None:
    """Show ``resource`` in the report, and close it with the reservation. This does not keep it alive."""
    memory._resources.add(resource)
    if memory.closed:  # Another thread closed the reservation while the resource was being made.
        resource.close()


def reservation_for(memory: Reservation | None, device: str | None = None) -> Reservation:
    """``memory``, or else a private on-demand reservation, which is on ``device`` unless a variable names others."""
    if memory is not None:
        pool_on(instance(memory, "memory", Reservation)).check_open()
        return memory
    settings = Settings.resolve()
    devices = device if settings.sources["devices"] == "default" else None
    return Reservation(devices, preallocate=bool(settings.preallocate))
