import json
import re

import pytest

import edgepack as ep
from edgepack.backend._cpu import CpuBackend

# No memory would do for these, so they name the most that can be asked for.
TOO_MANY = {
    "2**61 ids": f"at most {2**36} entries, not {2**61}",
    "hops": "at most 65536 hops",
    "a wide table": f"has {2**43} bytes; a table holds at most {2**31 - 1} a row",
}


@pytest.mark.parametrize(("device", "limit"), [("cpu", "64MiB"), ("cpu", None), ("cuda:0", "64MiB")])
def test_a_huge_request_is_refused_with_its_size(python, request, device, limit):
    """In a child under a cap on its address space, which is killed if it starts on the work."""
    if device != "cpu":
        request.getfixturevalue("stand_in")  # A real driver takes more address space than the cap.
    program = f"""
        import json
        from support.huge import refusals
        print(json.dumps(refusals({device!r}, {limit!r})))
    """
    wrong = {}
    for name, (least, kind, message) in json.loads(python(program, EDGEPACK_THREADS="2")).items():
        if expected := next((text for end, text in TOO_MANY.items() if name.endswith(end)), None):
            right = kind == "InputError" and expected in message
        else:
            size = re.search(r"needs? (?:at least )?[\d.]+ [GTM]iB \((\d+) bytes\)", message)
            # With no limit, a large machine has room for the whole, and the cap refuses its first part.
            right = kind == "OutOfMemoryError" and size and int(size[1]) >= (least if limit else 2**30)
        if not right:
            wrong[name] = least, kind, message
    assert wrong == {}


def test_results_that_fit_the_host_only_one_by_one_are_refused(monkeypatch):
    class Crowded(CpuBackend):
        def memory_info(self):
            return (50 + 24) * 2**20, 1000 * 2**20  # A twentieth is left to others.

    monkeypatch.setattr("edgepack.backend._devices.CpuBackend", Crowded)
    with ep.Reservation("cpu") as memory:
        graph = ep.GraphTable.from_edges([0], [1], memory=memory)
        with pytest.raises(ep.OutOfMemoryError, match=rf"needs 32.00 MiB \({2 * 2**24 + 8} bytes\)"):
            ep.RandomWalker(graph, 2**21 - 1).walk([0])
        assert memory.peak < 2**20
        assert ep.RandomWalker(graph, 2**20 - 1).walk([0]).lengths.tolist() == [2]
