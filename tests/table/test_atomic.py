"""However a save fails, the old file stays whole and nothing else appears."""

import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import edgepack as ep
from edgepack import _atomic
from edgepack.memory.storage._storage import Storage


@pytest.fixture
def graph():
    return ep.GraphTable.from_edges([1, 1], [2, 3], memory=ep.Reservation("cpu"))


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    path = tmp_path / "out" / "table"
    path.write_bytes(b"old")
    return path


@pytest.fixture(params=["nameless", "named"])
def temporary(request, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(_atomic, "_nameless_file", lambda folder: None)
    return request.param


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_it_replaces_through_a_link_and_keeps_permissions(graph, old, temporary):
    old.chmod(0o640)
    link = old.with_name("link")
    link.symlink_to("table")
    graph.save(link)
    assert (link.is_symlink(), stat.S_IMODE(old.stat().st_mode)) == (True, 0o640)
    assert (set(contents(old.parent)), ep.load(old).num_edges) == ({"link", "table"}, 2)
    mask = os.umask(0o027)
    try:
        graph.save(old.with_name("n" * 255))
    finally:
        os.umask(mask)
    assert stat.S_IMODE(old.with_name("n" * 255).stat().st_mode) == 0o640


@pytest.mark.parametrize("step", [(Storage, "read"), (os, "fsync"), (os, "replace")], ids=lambda step: step[1])
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(28, "No space left on device")], ids=["Ctrl-C", "full"])
def test_a_failure_at_each_step(graph, old, temporary, step, error, monkeypatch):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(*step, fail)
    with pytest.raises((KeyboardInterrupt, ep.InputError), match=r"^$|^cannot write .*table: No space left on device"):
        graph.save(old)
    assert contents(old.parent) == {"table": b"old"}


def test_a_write_that_the_system_refuses(old, python):
    program = f"""
        import resource
        table = ep.FeatureTable(ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu")), np.ones((2, 2**18)))
        for limit in 100, 3 * 2**20, 4 * 2**20 + 100:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
            try:
                table.save({str(old)!r})
            except ep.InputError as error:
                print(error)
    """
    assert python(program).splitlines() == [f"cannot write {old}: File too large"] * 3
    assert contents(old.parent) == {"table": b"old"}


def test_a_kill(old):
    program = (
        "import os, sys, edgepack as ep; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "ep.GraphTable.from_edges([1], [2], memory=ep.Reservation('cpu')).save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", program, old]).returncode == -signal.SIGKILL
    assert old.read_bytes() == b"old"
    if nameless := _atomic._nameless_file(old.parent):
        nameless.close()
        assert contents(old.parent) == {"table": b"old"}


def test_a_pipe_is_written_in_place(graph, old):
    graph.save(old)
    os.mkfifo(pipe := old.with_name("pipe"))
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        graph.save(pipe)
    assert (received.result(), pipe.is_fifo()) == (old.read_bytes(), True)


def test_paths_that_cannot_be_written(graph, old):
    for path, reason in [
        (old.parent, "Is a directory"),
        (f"{old.parent}/new/", "Is a directory"),
        (old / "below", "Not a directory"),
        (old.parent / "absent" / "table", "No such file"),
        ("", "No such file"),
    ]:
        with pytest.raises(ep.InputError, match=f"cannot write .*: {reason}"):
            graph.save(path)
    for path in None, 1, "a\0b":
        with pytest.raises(ep.InputError, match="path must be the name of a file"):
            graph.save(path)
    assert contents(old.parent) == {"table": b"old"}
