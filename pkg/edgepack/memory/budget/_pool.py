"""One device's share of a reservation: which pages are mapped, for the heap or for tables, under its budget."""

import contextlib
import functools
import warnings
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
from edgepack.memory.budget._limits import plan_budget

_SMALLEST_STEP = 2 << 20
_LARGEST_CHUNK = 64 << 20
_SMALLEST_RANGE = 1 << 30

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Spillable(Protocol):
    """A table whose pages can move to the host. With ``cold``, only the part that is read least is meant."""

    def spillable(self, pool: "Pool", cold: bool) -> int: ...
    def spill(self, pool: "Pool", size: int, cold: bool) -> None: ...


class Cache(Protocol):
    """A framework's cache of blocks that it has freed. The pool flushes it when it runs short."""

    def flush(self) -> None: ...


class _Gap(NamedTuple):
    """Unmapped addresses, and how many of them a request needs."""

    needed: int
    range: AddressRange
    offset: int
    size: int


class _Claimed(NamedTuple):
    """The sums over all tables: the bytes of their pages, and the bytes in use."""

    size: int
    nbytes: int


def _locked(method: _Method) -> _Method:
    """Run a method under the pool's lock, and then do the rebalancing that destructors could not do meanwhile."""

    @functools.wraps(method)
    def call(pool: "Pool", *arguments: Any, **keywords: Any) -> Any:
        try:
            with pool._lock:
                return method(pool, *arguments, **keywords)
        finally:
            pool.rebalance()

    return cast(_Method, call)


class Pool(Heap):
    """A heap that maps and unmaps pages within a budget. Tables have pages of their own, and only claim a share of it.

    Destructors must never wait for the lock, which their own thread may hold; see ``rebalance``.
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
        self.spillable_tables = WeakList[Spillable]()
        self.caches = WeakList[Cache]()
        self._may_spill = settings.spill == "host"
        self._preallocated = self.budget.upfront  # This much stays mapped, whether or not it is used.
        # One live block pins a whole chunk, so chunks are small beside the budget.
        self._chunk_size = round_up(min(max(self.budget.cap // 64, 1), _LARGEST_CHUNK), backend.page)
        self._ranges: list[AddressRange] = []
        self._lock = new_lock()
        self._rebalance_due = False
        try:
            self._preallocate()
        except BaseException:
            self.closed = True
            self.rebalance()
            raise

    @property
    def reserved(self) -> int:
        return sum(space.mapped for space in self._ranges) + self._claimed().size

    def has_room(self, nbytes: int) -> bool:
        return self.fits(nbytes) or self._could_make_room(nbytes)

    def check_fits(self, nbytes: int, owner: str) -> None:
        """Raise if not even spilling could make room for ``nbytes``. This allocates nothing and spills nothing."""
        if not self._could_make_room(nbytes):
            raise self.out_of_memory(nbytes, owner)

    @_locked
    def grow(self, nbytes: int, owner: str) -> None:
        """Make a free span of ``nbytes``: by mapping pages, else by reclaiming and moving them, else by spilling."""
        self.check_open()
        self.reclaim_before_growing()
        if self.fits(nbytes):
            return
        self.check_fits(nbytes, owner)
        try:
            gap = self._find_gap(nbytes)
        except OutOfMemoryError as error:
            raise OutOfMemoryError(f"{owner} needs {exact_size(nbytes)}, and addresses ran out: {error}") from None
        if gap.needed > self._mappable():
            self._reclaim_all()
            if self.fits(nbytes):
                return
            self._release_free()  # The free bytes are scattered; their pages can go where they are needed.
        gap = self._find_gap(nbytes)
        if gap.needed > self._mappable() + self._spillable(cold=False):
            raise self.out_of_memory(nbytes, owner)
        self._spill(gap.needed, cold=True)
        self._spill(gap.needed, cold=False)
        try:
            self._map(gap, max(gap.needed, min(_SMALLEST_STEP, gap.size, self._mappable())))
        except OutOfMemoryError as error:
            raise self.out_of_memory(nbytes, owner) from error

    @_locked
    def claim(self, claim: Claim, size: int, owner: str, *, at_least: int | None = None) -> int:
        """Set aside ``size`` bytes of the budget for a table's pages, and return how many were granted.

        With ``at_least``, take what there is, and spill other tables' cold parts to come up to that much.
        """
        self.check_open()
        self._reclaim_if_short(size)
        if at_least is None and size > self._obtainable():
            raise self.out_of_memory(size, owner, table=True)
        if size > self._mappable():
            self._reclaim_all()
            self._release_free(until_mappable=size)
        if at_least is not None:
            self._spill(at_least, cold=True)
            size = min(size, self._mappable())
        elif size > self._mappable():
            raise self.out_of_memory(size, owner, table=True)
        claim.update(self, owner, size, 0)
        return size

    @_locked
    def trim(self) -> None:
        self._preallocated = 0
        self._release_unused()

    def rebalance(self) -> None:
        """Map preallocated memory again after a table has freed it or, once closed, unmap all that is free.

        This is safe in a destructor: if the lock is held, its holder does the work on the way out.
        """
        self._rebalance_due = True
        while self._rebalance_due and call_if_free(self._lock, self._rebalance_locked):
            pass

    def out_of_memory(self, nbytes: int, owner: str, *, table: bool = False) -> OutOfMemoryError:
        """The error for a request that does not fit, with the largest holders and what the user can do."""
        claimed = self._claimed()
        free, _ = self.backend.memory_info()
        needed = round_up(self.used - claimed.nbytes + nbytes, self.backend.page) + claimed.size
        tables = {name: held for _, held, name in self.claims.copy().values() if held}
        largest = (Counter(tables) + Counter(self.holders)).most_common(5)
        if self.budget.keep_free:
            remedy = f"free memory on the device, whose last {format_size(self.budget.keep_free)} is left to others"
        elif needed > self.budget.cap:
            remedy = f"raise the limit to at least {exact_size(needed)}"
        else:
            remedy = "raise the limit, since live results are scattered over it or others have filled the device"
        for_table = "load a saved table with mmap=True" if self.backend.on_host else "shard over more GPUs"
        others = for_table if table else "drop results, or ask for smaller ones"
        if not (self._may_spill or self.backend.on_host) and (table or tables):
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

    def _rebalance_locked(self) -> None:
        self._rebalance_due = False
        try:
            self._release_unused() if self.closed else self._preallocate()
        except OutOfMemoryError:
            pass  # Another process took the pages. They are mapped on demand, if they come back.
        except EdgepackError as error:
            warnings.warn(f"could not adjust the reservation: {error}", ResourceWarning, stacklevel=3)

    def _claimed(self) -> _Claimed:
        claims = self.claims.copy().values()
        return _Claimed(sum(size for size, _, _ in claims), sum(nbytes for _, nbytes, _ in claims))

    def _reclaim_all(self) -> None:
        """Wait for every block that has been dropped, by us or by a framework, to be free."""
        # A call's input may be a framework's block, which reaches that framework's cache only once it is released.
        self.reclaim(wait=True)
        for cache in self.caches:
            cache.flush()
        self.reclaim(wait=True)  # What was just released may have dropped blocks of ours in turn.

    def _reclaim_if_short(self, nbytes: int) -> None:
        """Caches and the inputs of unfinished calls count as used, so free them before refusing a request."""
        if nbytes > self._obtainable():
            self._reclaim_all()

    def _could_make_room(self, nbytes: int) -> bool:
        self._reclaim_if_short(nbytes)
        if (short := nbytes - self._obtainable()) > 0 and short > self._spillable(cold=False):
            return False
        # The host counts a page as free until it is written, so it would grant too much if asked for it in parts.
        unmapped = short + self.budget.cap - self.reserved
        if self.backend.on_host and unmapped > 0:
            return unmapped <= self.backend.memory_info()[0] - self.budget.keep_free
        return True

    def _obtainable(self) -> int:
        """An upper bound on what can be had without spilling, so that a hopeless request is refused at no cost."""
        claimed = self._claimed()
        return self.budget.cap - claimed.size - (self.used - claimed.nbytes)

    def _mappable(self) -> int:
        """How much more may be mapped now."""
        free, _ = self.backend.memory_info()
        room = min(self.budget.cap - self.reserved, free - self.budget.keep_free)
        return max(room, 0) // self.backend.page * self.backend.page

    def _spillable(self, cold: bool) -> int:
        return sum(table.spillable(self, cold) for table in self.spillable_tables)

    def _spill(self, until_mappable: int, cold: bool) -> None:
        for table in self.spillable_tables:
            if (short := until_mappable - self._mappable()) > 0:
                table.spill(self, short, cold)

    def _find_gap(self, nbytes: int, *, extend: bool = True) -> _Gap:
        """The first gap with room for ``nbytes``. With ``extend``, a free span just before the gap counts too."""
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

        Twice the cap is enough for good, unless the heap is badly fragmented. But addresses can be scarce, as under
        WSL2, and a process may have many reservations without a limit. So those start small and double their addresses
        as they grow, and so does a pool whose first request is refused.
        """
        page = self.backend.page
        ample = min(2 * self.budget.cap, self.backend.address_space)
        modest = min(
            ample, max(_SMALLEST_RANGE, 2 * needed, self._preallocated, sum(space.size for space in self._ranges))
        )
        for size in sorted({modest} if self.budget.keep_free else {ample, modest}, reverse=True):
            if size > needed:
                with contextlib.suppress(OutOfMemoryError):
                    return AddressRange([self.backend], size + page)
        return AddressRange([self.backend], needed + page)

    def _map(self, gap: _Gap, size: int) -> None:
        for offset in range(gap.offset, gap.offset + size, self._chunk_size):
            chunk = min(self._chunk_size, gap.offset + size - offset)
            gap.range.create(offset, chunk, self.backend, "heap", self)

    def _preallocate(self) -> None:
        while (short := self._preallocated - self.reserved) > 0:
            gap = self._find_gap(1, extend=False)
            self._map(gap, min(short, gap.size))

    def _release_free(self, until_mappable: int | None = None) -> None:
        """Unmap chunks that hold nothing, last first: all of them, or until that much may be mapped."""
        short = self.reserved if until_mappable is None else until_mappable - self._mappable()
        for space in reversed(self._ranges):
            short -= space.release_free(self, short)

    def _release_unused(self) -> None:
        self._reclaim_all()
        self._release_free()
        for space in list(self._ranges):
            space.release_unmapped()
            if self.closed and not space.chunks:
                space.close()
                self._ranges.remove(space)
