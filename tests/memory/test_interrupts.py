"""Ctrl-C lands at each point of the memory layer in turn. The reservation stays usable, and nothing leaks."""

import contextlib
import functools
import itertools
import os
import socket
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import edgepack as ep
from edgepack.memory import _reservation
from edgepack.memory._reservation import pool_on
from edgepack.memory.sharing._socket import fetch
from edgepack.memory.storage._storage import Storage
from support.interrupts import interrupt

LAYER = (str(Path(_reservation.__file__).parent), contextlib.__file__, socket.__file__)
IMAGE = np.arange(256, dtype=np.uint8)


def table(memory):
    storage = Storage(memory, "table", {"bytes": len(IMAGE)})
    with storage.writing("shard", hot=0) as write:
        write(0, IMAGE)
    return storage


OPERATIONS = {
    "allocate": lambda memory, page, tables: memory.allocate(page),
    "trim": lambda memory, page, tables: memory.trim(),
    "build": lambda memory, page, tables: tables.append(table(memory)),
    "spill": lambda memory, page, tables: memory.allocate(2 * page),
    "drop": lambda memory, page, tables: tables.clear(),
    "close": lambda memory, page, tables: memory.close(),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_an_interrupt_at_each_point(stand_in, device, operation, monkeypatch):
    ignored = []  # What destructors raised.
    monkeypatch.setattr(sys, "unraisablehook", lambda report: ignored.append(report.exc_type))
    page = pool_on(ep.Reservation(device)).backend.page
    before = stand_in.live()
    for n in itertools.count(1):
        memory = ep.Reservation(device, limit=2 * page, preallocate=operation != "allocate", spill="host")
        tables, pool, blocks, seen = [table(memory)], pool_on(memory), [], np.empty_like(IMAGE)
        interrupted = interrupt(functools.partial(OPERATIONS[operation], memory, page, tables), n, LAYER)

        assert not pool._lock.locked(), n
        if not memory.closed:
            assert memory.used == sum(h.nbytes for h in memory.report().holdings if h.location == device), n
            for _ in range(2 - memory.used // len(IMAGE)):  # Each page that no table has.
                blocks.append(pool.allocate(page, "the rest"))
                pool.backend.write(blocks[-1].address, IMAGE)
            blocks.clear()
            for address in [storage.region(pool).address for storage in tables]:
                pool.backend.read(address, seen)
                assert np.array_equal(seen, IMAGE), n
        memory.close()
        assert (memory.used, memory.reserved, stand_in.live(), stand_in.violations()) == (0, 0, before, []), n
        if not interrupted:
            break
    assert n > 10
    assert set(ignored) <= {KeyboardInterrupt}


def attached(memory, handle):
    storage = Storage(memory, "table", {"bytes": len(IMAGE)})
    with fetch(handle) as parcel:
        assert np.array_equal(parcel.arrays()[0], IMAGE)
        storage.attach(parcel)
    return storage


SHARING = {
    "share": lambda memory, tables: tables[1].share({}, [IMAGE]),
    "attach": lambda memory, tables: tables.append(attached(memory, tables[0].share({}))),
    "withdraw": lambda memory, tables: tables[0].close(),
}


@pytest.mark.parametrize("operation", SHARING)
def test_an_interrupted_sharing_leaves_no_descriptor_or_thread(stand_in, device, operation, monkeypatch):
    def held():
        return len(os.listdir("/proc/self/fd")), set(threading.enumerate()), stand_in.live()

    ignored = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: ignored.append(report.exc_type))
    ep.Reservation(device)
    before = held()
    for n in itertools.count(1):
        with ep.Reservation(device) as memory:
            tables = [table(memory), table(memory)]
            tables[0].share({}, [IMAGE])
            interrupted = interrupt(functools.partial(SHARING[operation], memory, tables), n, LAYER)
            assert attached(memory, tables[1].share({}, [IMAGE])).nbytes == len(IMAGE), n
            tables.clear()
        for thread in set(threading.enumerate()) - before[1]:
            thread.join(60)  # An interrupted destructor has not waited for it.
        assert held() == before, n
        if not interrupted:
            break
    assert n > 10
    assert set(ignored) <= {KeyboardInterrupt, ResourceWarning}  # A socket that is dropped warns, and closes.
