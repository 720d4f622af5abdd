"""A child that is forked while another thread is inside edgepack finds no lock held."""

import re
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import parquet

import edgepack as ep
from fake_driver import SANITIZERS

pytestmark = pytest.mark.skipif(
    "-fsanitize=thread" in SANITIZERS, reason="ThreadSanitizer cannot start threads after such a fork"
)

FORKING = """
        import os, signal, sys, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        memory = ep.Reservation("cpu")

        def in_child(work):
            if not (pid := os.fork()):
                signal.alarm(60)
                try:
                    print(work(), flush=True)
                except ep.EdgepackError as error:
                    print(error, flush=True)
                os._exit(0)
            assert os.waitpid(pid, 0)[1] == 0

        def beside(work, function, child):
            '''Fork while a thread that does ``work`` is at the start of ``function``.'''
            inside, forked = threading.Event(), threading.Event()
            def pause(frame, event, argument):
                if event == "call" and frame.f_code.co_qualname == function:
                    inside.set()
                    forked.wait()
            thread = threading.Thread(target=lambda: sys.setprofile(pause) or work())
            thread.start()
            try:
                assert inside.wait(60)
                in_child(child)
            finally:
                forked.set()
"""


def test_a_thread_inside_a_cached_property(python):
    program = """
        def work():
            graph = ep.GraphTable.from_edges([1], [20], memory=memory)
            return ep.FeatureTable(graph, [5, 6], keys=[20, 1]).gather([1]).tolist()

        for function in "Sections.offsets", "Arrangement._keys":
            beside(work, function, work)
    """
    assert python(FORKING + program).splitlines() == ["[6]", "[6]"]


def test_no_module_uses_the_standard_cached_property():
    standard = re.compile(r"functools\.cached_property|from functools import .*cached_property")
    users = [path.name for path in Path(ep.__file__).parent.rglob("*.py") if standard.search(path.read_text())]
    assert users == ["_forks.py"]


def test_a_thread_inside_a_builder(python):
    program = """
        busy, idle = ep.GraphBuilder(memory=memory), ep.GraphBuilder(memory=memory)
        idle.add([1], [2])
        for child in busy.build, lambda: idle.build().num_edges:
            beside(lambda: busy.add([1], [2]), "ChunkedVector.commit", child)
        print(busy.build().num_edges)
    """
    closed = "the GraphBuilder is closed: it has built its table, or was stopped"
    assert python(FORKING + program).splitlines() == [closed, "1", "2"]


def test_a_thread_inside_a_progress_bar(python):
    program = """
        import io
        class Terminal(io.StringIO):
            def isatty(self):
                return True

        graph = ep.GraphTable.from_edges([1], [2], memory=memory)
        graph.save("graph")
        sys.stderr = Terminal()
        beside(lambda: graph.save("other"), "tqdm.update", lambda: ep.load("graph", memory).num_edges)
    """
    assert python(FORKING + program) == "1"


def test_a_child_goes_on_with_a_prefetching_loop(python):
    program = """
        from edgepack.integrations._prefetch import one_ahead
        parent, forked = os.getpid(), threading.Event()
        items = one_ahead(lambda step: step if step == 0 or os.getpid() != parent else forked.wait() and step, range(4))
        next(items)
        in_child(lambda: list(items))
        forked.set()
        print(list(items))
    """
    assert python(FORKING + program).splitlines() == ["[1, 2, 3]"] * 2


def test_a_fork_waits_for_a_late_import(python, tmp_path):
    (tmp_path / "clicks").write_text("1 2\n")
    program = """
        inside, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)  # It is the latest, so it runs first.

        def pause(frame, event, argument):
            if event == "call" and frame.f_globals.get("__name__") == "pyarrow":
                sys.setprofile(None)
                inside.set()
                forking.wait()

        thread = threading.Thread(target=lambda: sys.setprofile(pause) or ep.read_edges("clicks", memory=memory))
        thread.start()
        assert inside.wait(60)
        in_child(lambda: __import__("pyarrow").array([1, 2]).to_pylist())
        thread.join()
    """
    assert python(FORKING + program) == "[1, 2]"


def test_every_late_import_delays_forks(python, tmp_path):
    """That includes those which NumPy, Arrow and the standard library make at a first use."""
    (tmp_path / "numbers").write_text("1 2\n2 3\n")
    (tmp_path / "names").write_text("a,b,t\nx,y,2024-01-01T00:00Z\n")
    (tmp_path / "users").write_text("u\t1\t1:3\n")
    parquet.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "edges.parquet")
    program = """
        import datetime, sys
        from edgepack._forks import forks_delayed
        from edgepack.integrations._schedule import Schedule

        class Finder:
            def find_spec(self, name, path, target=None):
                if not forks_delayed._is_owned():
                    print(name)

        sys.meta_path.insert(0, Finder())
        memory = ep.Reservation("auto")
        day = [datetime.date(2024, 1, 1)]
        graph = ep.GraphTable.from_edges([1, 2], [2, 30], weights=[1, 2], times=day * 2, memory=memory)
        ep.induced_subgraph(graph, [1, 2])
        ep.NeighborSampler(graph, [2], temporal="last").sample([1], seed_times=day)
        ep.LinkSampler(graph, [2], negatives=ep.Negatives(1)).sample([1], [2])
        ep.RandomWalker(graph, 2).walk([1]).pairs(1)
        ep.FeatureTable(graph, [1, 2, 3.5], keys=[30, 2, 1], storage="int8").save("features")
        features = ep.load("features", memory)
        ep.attach(features.share())
        with ep.GraphBuilder(host_limit=1, memory=memory) as builder:
            builder.add([1], [2])
            builder.build()
        Schedule(4, 2, True, False, 0, 1).order(0)
        for path in "numbers", "edges.parquet":
            ep.read_edges(path, memory=memory)
        names = ep.read_edges("names", header=True, times=2, memory=memory).names
        ep.read_pglbox({"etype2files": "u2i:numbers", "ntype2files": "u:users", "slots": ["1"]}, memory=memory)
        print(names.decode(names.encode(["y"] * 100))[0])
    """
    assert python(program) == "y"
