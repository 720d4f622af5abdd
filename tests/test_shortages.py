"""When the host runs short, the error is an EdgepackError, and still the built-in that a caller would catch."""

import errno

import numpy as np
import pytest

import edgepack as ep
from edgepack.table.saving import _container
from fake_driver import SANITIZERS

unsanitized = pytest.mark.skipif(bool(SANITIZERS), reason="a sanitizer needs descriptors of its own")


@unsanitized
def test_every_call_with_too_few_descriptors(python):
    program = """
        import itertools, os, pathlib, resource, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        pathlib.Path("edges").write_text("a b\\n")
        pathlib.Path("clicks").write_text("1 2\\n")
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)

        def short_of_descriptors(work):
            '''Gives it none, then one, and so on until it works.'''
            for spare in itertools.count():
                resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard))
                taken = [os.dup(0) for _ in range(65 - len(os.listdir("/proc/self/fd")) - spare)]
                try:
                    result = work()
                    print(spare > 0)
                    return result
                except ep.EdgepackError as error:
                    assert "too many open files" in str(error).lower(), error
                finally:
                    for descriptor in taken:
                        os.close(descriptor)

        memory = short_of_descriptors(lambda: ep.Reservation("cpu"))
        short_of_descriptors(lambda: ep.Reservation("auto"))
        graph = short_of_descriptors(lambda: ep.read_edges("edges", header=False, memory=memory))
        short_of_descriptors(lambda: ep.read_pglbox({"etype2files": "u2i:clicks"}, memory=memory))
        short_of_descriptors(lambda: ep.GraphBuilder(host_limit=1, temp_dir=".").close())
        short_of_descriptors(lambda: graph.save("graph"))
        short_of_descriptors(lambda: ep.load("graph", memory))
        handle = short_of_descriptors(graph.share)
        sys.stdout.flush()
        if not os.fork():  # The holder needs a descriptor too, to answer with.
            print(list(short_of_descriptors(lambda: ep.attach(handle)).names), flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(program).splitlines() == ["True"] * 9 + ["['a', 'b']"]


@unsanitized
def test_a_reservation_without_a_descriptor_is_still_an_os_error(python):
    program = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        try:
            ep.Reservation("cpu")
        except OSError as error:
            print(isinstance(error, ep.DeviceError), error.errno, error.strerror)
    """
    assert python(program) == f"True {errno.EMFILE} cannot read /proc/meminfo: Too many open files; raise `ulimit -n`"


@pytest.mark.footprint
def test_inputs_that_no_host_can_hold(tmp_path):
    (tmp_path / "edges").write_text("a b\n")
    graph = ep.read_edges(tmp_path / "edges", header=False, memory=ep.Reservation("cpu"))
    huge = range(2**56)
    for work in [
        lambda: ep.GraphTable.from_edges(huge, huge, memory=graph.memory),
        lambda: ep.GraphBuilder(nodes=huge),
        lambda: ep.FeatureTable(graph, huge),
        lambda: ep.read_edges(tmp_path / "edges", header=False, nodes=huge, memory=graph.memory),
        lambda: graph.names.encode(huge),
        lambda: graph.names.decode(huge),
    ]:
        with pytest.raises(ep.OutOfMemoryError, match="the host has too little memory to "):
            work()


def test_a_host_without_room_for_a_buffer(stand_in, tmp_path, monkeypatch):
    graph = ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda"))
    graph.save(path := tmp_path / "graph")
    keys = graph.keys()

    def refuse(*arguments):
        raise MemoryError

    monkeypatch.setattr(np, "empty", refuse)
    monkeypatch.setattr(_container.Container, "_bytes", refuse)
    for work in keys.numpy, keys.tolist, lambda: graph.save(path), lambda: ep.load(path, graph.memory):
        with pytest.raises(ep.OutOfMemoryError, match=r"^the host has too little memory to \w+ the \w+$"):
            work()
