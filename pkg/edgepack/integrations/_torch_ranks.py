"""The ranks of torch.distributed, and their one copy of a table on each machine."""

import os
import socket
from collections.abc import Callable
from typing import Any, TypeVar

from edgepack._arguments import flag, instance
from edgepack._errors import EdgepackError, InputError, warn
from edgepack.backend._limits import CannotShareError
from edgepack.integrations._require import require
from edgepack.memory._reservation import Reservation
from edgepack.memory._sharing import TableHandle
from edgepack.table._attach import attach
from edgepack.table._rows import StoredRows
from edgepack.table._stored import StoredGraph

distributed = require("torch", "torch").distributed

T = TypeVar("T")


def ranks(group: object = None) -> tuple[int, int]:
    """This process's rank, and how many there are."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(group), distributed.get_world_size(group)
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise InputError(
            f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, but there is no process group. "
            "Call torch.distributed.init_process_group() first."
        )
    return 0, 1


def job_store(name: str) -> Any:
    """Our corner of that name in the store of the default group."""
    store = distributed.distributed_c10d._get_default_store()  # PyTorch 2.3 has no public way to it.
    return distributed.PrefixStore(f"edgepack/{name}", store)


def once_per_machine(
    load: Callable[[], T], *, memory: Reservation | None = None, group: object = None, share: bool | None = None
) -> T:
    """Call ``load`` on the first rank of each machine, and give the others its tables, uncopied.

    Every rank of the group must call this. If one fails, all raise. Outside ``torchrun`` it returns ``load()``.

    Parameters
    ----------
    load : callable
        Returns a table, or a tuple, list or dict of tables. The other ranks wait for it within the group's timeout.
    memory : Reservation, optional
        This rank's own, as for ``attach``. ``load`` should put the tables there too.
    group : ProcessGroup, optional
        By default, all ranks.
    share : bool, optional
        By default, a rank that cannot reach the first one's tables warns, and calls ``load`` for a copy of its own.
        That is so between GPUs without peer access. With True it raises instead, and with False every rank loads.
    """
    if not callable(load):
        raise InputError(f"load must be a function, such as lambda: ep.load(path), not {load!r}")
    share = None if share is None else flag(share, "share")
    rank, size = ranks(group)
    if size == 1:
        return load()
    # Each torchrun has its own GROUP_RANK, which tells apart containers that have one host name.
    machines = _everyone(lambda: (socket.gethostname(), os.environ.get("GROUP_RANK")), group)
    first = rank if share is False else machines.index(machines[rank])
    alone = share is False or machines.count(machines[rank]) == 1
    tables: list[T] = []

    def offer() -> object:
        """On a machine's first rank, load the tables and return their handles."""
        if memory is not None:
            instance(memory, "memory", Reservation)
        if rank != first:
            return None
        tables.append(load())
        try:
            return _each(tables[0], lambda table: None if alone else table.share())  # A shared table cannot spill.
        except CannotShareError as error:
            return str(error)

    def take() -> None:
        if rank == first:
            return
        try:
            if isinstance(handles, str):
                raise CannotShareError(handles)
            return tables.append(_each(handles, lambda handle: attach(handle, memory)))
        except CannotShareError as error:
            if share:
                raise
            reason = str(error).partition(". ")[0]
        warn(f"rank {rank} loads its own copy of the tables: {reason}. Pass share=False to say that this is wanted.")
        tables.append(load())

    try:
        handles = _everyone(offer, group)[first]
        _everyone(take, group)  # Nobody may drop a table before all have it.
        return tables[0]
    finally:
        tables.clear()  # A traceback must not hold them.


def _everyone(work: Callable[[], object], group: object) -> list[Any]:
    """Each rank's result. A rank that fails still takes part, so that the others hear of it rather than wait."""
    outcomes: list[Any] = [None] * distributed.get_world_size(group)
    try:
        result = work()
    except BaseException as error:
        distributed.all_gather_object(outcomes, (None, f"{type(error).__name__}: {error}"), group)
        raise
    distributed.all_gather_object(outcomes, (result, None), group)
    for rank, (_, failure) in enumerate(outcomes):
        if failure:
            raise EdgepackError(f"rank {rank} could not get its tables: {failure}")
    return [result for result, _ in outcomes]


def _each(tables: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(tables, StoredGraph | StoredRows | TableHandle):
        return change(tables)
    if type(tables) is dict:
        return {name: _each(table, change) for name, table in tables.items()}
    if type(tables) in (tuple, list):
        return type(tables)(_each(table, change) for table in tables)
    raise InputError(f"load must return a table, or a tuple, list or dict of tables, not a {type(tables).__name__}")
