"""Ctrl-C lands at each point at which a table's file or a build's is opened, used or closed. No descriptor leaks."""

import contextlib
import gc
import itertools
import os
import sys
import tempfile

import pytest

import edgepack as ep
from edgepack import _atomic
from edgepack.table.pipeline import _scratch
from edgepack.table.saving import _container
from support.interrupts import interrupt


def build(graph, folder):
    with ep.GraphBuilder(memory=graph.memory, host_limit=1, temp_dir=folder) as builder:
        builder.add([1, 1], [2, 30])
        builder.build()


OPERATIONS = {
    "save": (lambda graph, folder: graph.save(folder / "table"), [_atomic, contextlib]),
    "load": (lambda graph, folder: ep.load(folder / "table", graph.memory), [_container]),
    "build": (build, [_scratch, tempfile]),
}


@pytest.mark.parametrize(
    ("operation", "nameless"), [("save", True), ("save", False), ("load", True), ("build", True), ("build", False)]
)
def test_an_interrupt_at_each_point(operation, nameless, tmp_path, monkeypatch):
    work, modules = OPERATIONS[operation]
    graph = ep.GraphTable.from_edges([1, 1], [2, 3], memory=ep.Reservation("cpu"))
    graph.save(tmp_path / "table")
    if not nameless:  # This is what a kernel without such files makes of the flag.
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    ignored = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: ignored.append(report.exc_type))
    before = os.listdir("/proc/self/fd"), (tmp_path / "table").read_bytes()
    for n in itertools.count(1):
        interrupted = interrupt(lambda: work(graph, tmp_path), n, tuple(module.__file__ for module in modules))
        gc.collect()
        assert (os.listdir("/proc/self/fd"), (tmp_path / "table").read_bytes()) == before, n
        assert os.listdir(tmp_path) == ["table"], n
        if not interrupted:
            break
    assert n > 10
    assert set(ignored) <= {KeyboardInterrupt, ResourceWarning}  # A file that is dropped warns, and closes.
