"""One device's share of a reservation: which pages are mapped, for the heap or for tables, under its budget."""

import contextlib
import functools
import warnings
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from edgepack._errors import EdgepackError, OutOfMemoryError
from edgepack._locks import new_lock
from edgepack._settings import Settings
from edgepack._sizes import exact_size, format_size, round_up
from edgepack._weak import WeakList
from edgepack.backend._base import Backend
from edgepack.memory.allocator._heap import Claim, Heap, call_if_free
from edgepack.memory.allocator._range import AddressRange
from edgepack.memory.arrays._array import Array
from edgepack.memory.budget._limits import plan_budget
from edgepack.memory.budget._quarantine import Quarantine

_SMALLEST_STEP = 2 << 20
_LARGEST_CHUNK = 64 << 20
_SMALLEST_RANGE = 1 << 30

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Spiller(Protocol):
    """A table whose pages can move to the host. Its ``cold`` part goes before the rest."""

    def spillable(self, pool: "Pool", cold: bool) -> int: ...
    def spill(self, pool: "Pool", size: int, cold: bool) -> None: ...


class Cache(Protocol):
    """Holds blocks that nobody needs, until their pool does."""

    def flush(self) -> None: ...


class _Gap(NamedTuple):
    """Unmapped addresses, and how many of them a request needs."""

    needed: int
    range: AddressRange
    offset: int
    size: int


class _Claimed(NamedTuple):
    size: int
    nbytes: int


def _locked(method: _Method) -> _Method:
    @functools.wraps(method)
    def call(pool: "Pool", *arguments: Any, **keywords: Any) -> Any:
        try:
            with pool._lock:
                return method(pool, *arguments, **keywords)
        finally:
            pool.settle()

    return cast(_Method, call)


class Pool(Heap):
    """The slow half of the allocator. Tables have pages of their own, and only claim their share of the budget.

    Destructors must never wait for the lock, which their own thread may hold; see ``settle``.
    """

    def __init__(self, backend: Backend, settings: Settings, listings: int = 1) -> None:
        super().__init__(backend)
        free, total = backend.memory_info()
        self.budget = plan_budget(
            total=total,
            free=free,
            page=backend.page,
            limit=settings.limit,
            fraction=settings.fraction,
            preallocate=settings.preallocate,
            listings=listings,
            device=backend.name,
        )
        self.spillers = WeakList[Spiller]()
        self._quarantine = Quarantine(backend)
        self.caches = WeakList[Cache]()
        self.caches.add(self._quarantine)
        self._may_spill = settings.spill == "host"
        self._floor = self.budget.upfront  # Stays mapped, used or not.
        # One live block pins a whole chunk, so chunks are small beside the budget.
        self._chunk = round_up(min(max(self.budget.cap // 64, 1), _LARGEST_CHUNK), backend.page)
        self._ranges: list[AddressRange] = []
        self._claims: dict[int, tuple[int, int, str]] = {}  # Bytes of pages, bytes in use, and owner.
        self._lock = new_lock()
        self._unsettled = False
        try:
            self._fill()
        except BaseException:
            self.closed = True
            self.settle()
            raise

    @property
    def reserved(self) -> int:
        return sum(space.mapped for space in self._ranges) + self._claimed().size

    def check_fits(self, nbytes: int, owner: str) -> None:
        """Refuse ``nbytes`` if not even spilling could make room for them. Takes nothing, and spills nothing."""
        self._recall(nbytes)
        if (short := nbytes - self._obtainable()) > 0 and short > self._spillable(cold=False):
            raise self.refusal(nbytes, owner)
        # The host counts a page as free until it is written, so it would grant the parts of too much one by one.
        unmapped = short + self.budget.cap - self.reserved
        if self.backend.on_host and unmapped > 0 and unmapped > self.backend.memory_info()[0] - self.budget.keep_free:
            raise self.refusal(nbytes, owner)

    @_locked
    def grow(self, nbytes: int, owner: str) -> None:
        """Make the heap able to give ``nbytes``."""
        self.check_open()
        if self.stalled():
            self.reclaim(wait=True)
        if self.fits(nbytes):
            return
        self.check_fits(nbytes, owner)
        try:
            gap = self._gap(nbytes)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(f"{owner} needs {exact_size(nbytes)}, and addresses ran out: {error}") from None
        if gap.needed > self._room():
            self._collect()
            if self.fits(nbytes):
                return
            self._release_free()  # The free bytes are scattered; their pages can go where they are needed.
        gap = self._gap(nbytes)
        if gap.needed > self._room() + self._spillable(cold=False):
            raise self.refusal(nbytes, owner)
        self._spill(gap.needed, cold=True)
        self._spill(gap.needed, cold=False)
        try:
            self._map(gap, max(gap.needed, min(_SMALLEST_STEP, gap.size, self._room())))
        except OutOfMemoryError as error:
            raise self.refusal(nbytes, owner) from error

    @_locked
    def claim(self, key: Claim, size: int, owner: str, *, at_least: int | None = None) -> int:
        """Set aside ``size`` bytes of the budget for a table's pages, and return how many were granted.

        With ``at_least``, take what there is, and spill other tables' cold parts to come up to that much.
        """
        self.check_open()
        self._recall(size)
        if at_least is None and size > self._obtainable():
            raise self.refusal(size, owner, table=True)
        if size > self._room():
            self._collect()
            self._release_free(until_room=size)
        if at_least is not None:
            self._spill(at_least, cold=True)
            size = min(size, self._room())
        elif size > self._room():
            raise self.refusal(size, owner, table=True)
        self.account(key, owner, size, 0)
        return size

    def account(self, key: Claim, owner: str, size: int, nbytes: int) -> None:
        """A claim now covers ``size`` bytes of pages, ``nbytes`` of them in use. Safe in a destructor."""
        key.book(self, self._claims, size, nbytes, owner)

    def hold_after(self, lent: Array, alias: Array) -> None:
        """When ``lent`` is dropped, keep ``alias`` until the device has been idle."""
        if self._quarantine.is_full():
            self._quarantine.flush()
        weakref.finalize(lent, self._hold, alias).atexit = False

    @_locked
    def trim(self) -> None:
        self._floor = 0
        self._give_back()

    def settle(self) -> None:
        """After memory has come free: map it again if it was preallocated, or give it back if closed.

        If the lock is held, its holder does this on the way out.
        """
        self._unsettled = True
        while self._unsettled and call_if_free(self._lock, self._adjust):
            pass

    def refusal(self, nbytes: int, owner: str, *, table: bool = False) -> OutOfMemoryError:
        claimed = self._claimed()
        free, _ = self.backend.memory_info()
        needed = round_up(self.used - claimed.nbytes + nbytes, self.backend.page) + claimed.size
        tables = {name: held for _, held, name in self._claims.copy().values() if held}
        largest = (Counter(tables) + Counter(self.holders)).most_common(5)
        if self.budget.keep_free:
            remedy = f"free memory on the device, whose last {format_size(self.budget.keep_free)} is left to others"
        elif needed > self.budget.cap:
            remedy = f"raise the limit to at least {exact_size(needed)}"
        else:
            remedy = "raise the limit, since live results are scattered over it or others have filled the device"
        others = "shard over more GPUs" if table else "drop results, or ask for smaller ones"
        if not self._may_spill and (table or tables):
            others += "; or pass spill='host'"
        elif self._may_spill and claimed.size and not self._spillable(cold=False):
            others += "; or make room before share() or capture, after which a table cannot spill"
        return OutOfMemoryError(
            f"{owner} needs {exact_size(nbytes)} on {self.backend.name}. The limit is "
            f"{exact_size(self.budget.limit)}, of which {format_size(self.used)} is in use, and the device has "
            f"{format_size(free)} free. Largest holders: "
            f"{', '.join(f'{name} ({format_size(held)})' for name, held in largest) or 'none'}. "
            f"To go on, {remedy}; or {others}."
        )

    def _hold(self, array: Array) -> None:
        self._quarantine.add(array)
        if self.closed:
            self.settle()

    def _adjust(self) -> None:
        self._unsettled = False
        try:
            self._give_back() if self.closed else self._fill()
        except OutOfMemoryError:
            pass  # Another process took the pages. They are mapped on demand, if they come back.
        except EdgepackError as error:
            warnings.warn(f"could not adjust the reservation: {error}", ResourceWarning, stacklevel=3)

    def _claimed(self) -> _Claimed:
        claims = self._claims.copy().values()
        return _Claimed(sum(size for size, _, _ in claims), sum(nbytes for _, nbytes, _ in claims))

    def _collect(self) -> None:
        """Wait for every block that has been dropped, by us or by a framework, to be free."""
        self.reclaim(wait=True)  # First, since what was lent to a stream may be a framework's block.
        for cache in self.caches:
            cache.flush()
        self.reclaim(wait=True)

    def _recall(self, nbytes: int) -> None:
        """What was lent to a stream may be a framework's view of our own memory, so wait for it before refusing."""
        if nbytes > self._obtainable():
            self._collect()

    def _obtainable(self) -> int:
        """A bound on what could be had without spilling. Beyond it, refuse before any page is given up."""
        claimed = self._claimed()
        return self.budget.cap - claimed.size - (self.used - claimed.nbytes)

    def _room(self) -> int:
        """How much more may be mapped now."""
        free, _ = self.backend.memory_info()
        room = min(self.budget.cap - self.reserved, free - self.budget.keep_free)
        return max(room, 0) // self.backend.page * self.backend.page

    def _spillable(self, cold: bool) -> int:
        return sum(table.spillable(self, cold) for table in self.spillers)

    def _spill(self, until_room: int, cold: bool) -> None:
        for table in self.spillers:
            if (short := until_room - self._room()) > 0:
                table.spill(self, short, cold)

    def _gap(self, nbytes: int, *, extend: bool = True) -> _Gap:
        """The first gap that can complete a free stretch of ``nbytes``."""
        page = self.backend.page
        for space in self._ranges:
            offset = 0
            # A range's last page stays unmapped, so that no block can straddle two ranges that touch.
            for start in [*sorted(space.chunks), space.size - page]:
                have = self.free_before(space.address + offset) if extend else 0
                needed = round_up(max(nbytes - have, 1), page)
                if needed <= start - offset:
                    return _Gap(needed, space, offset, start - offset)
                offset = start + (space.chunks[start].size if start in space.chunks else 0)
        self._ranges.append(self._new_range(round_up(nbytes, page)))
        return _Gap(round_up(nbytes, page), self._ranges[-1], 0, self._ranges[-1].size - page)

    def _new_range(self, needed: int) -> AddressRange:
        """Addresses for at least ``needed`` bytes, and for a last page that stays unmapped.

        Twice the cap is enough for good, unless the heap is shredded. But addresses can be scarce, as under WSL2, and
        a process may have many reservations without a limit. Those, and any that is refused, double their addresses as
        they grow.
        """
        page = self.backend.page
        ample = min(2 * self.budget.cap, self.backend.address_space)
        modest = min(ample, max(_SMALLEST_RANGE, 2 * needed, self._floor, sum(space.size for space in self._ranges)))
        for size in sorted({modest} if self.budget.keep_free else {ample, modest}, reverse=True):
            if size > needed:
                with contextlib.suppress(OutOfMemoryError):
                    return AddressRange([self.backend], size + page)
        return AddressRange([self.backend], needed + page)

    def _map(self, gap: _Gap, size: int) -> None:
        for offset in range(gap.offset, gap.offset + size, self._chunk):
            chunk = min(self._chunk, gap.offset + size - offset)
            gap.range.create(offset, chunk, self.backend, "heap", self)

    def _fill(self) -> None:
        while (short := self._floor - self.reserved) > 0:
            gap = self._gap(1, extend=False)
            self._map(gap, min(short, gap.size))

    def _release_free(self, until_room: int | None = None) -> None:
        """Unmap chunks that hold nothing, from the top."""
        short = self.reserved if until_room is None else until_room - self._room()
        for space in reversed(self._ranges):
            short -= space.release_free(self, short)

    def _give_back(self) -> None:
        self._collect()
        self._release_free()
        for space in list(self._ranges):
            space.release_unmapped()
            if self.closed and not space.chunks:
                space.close()
                self._ranges.remove(space)
