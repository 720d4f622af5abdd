import json
import math

import pytest

from fake_driver import SANITIZERS
from support.soak import PLANS, THREADS

# What may grow between rounds, by amounts that do not follow the number of batches.
SLACK = {
    "objects": 200,  # The measurements themselves, and Python's caches.
    "resident": math.inf if SANITIZERS else 2**21,  # A sanitizer holds on to freed memory.
    "threads": THREADS,  # One that has been joined may not have left yet.
    "events": 2 * THREADS,  # These two are kept for reuse: as many as were ever needed at once.
    "graphs": 2 * PLANS * THREADS,
}


@pytest.mark.parametrize("size", ["short", pytest.param("full", marks=pytest.mark.large)])
def test_memory_stays_flat(python, device, request, size):
    """In a process of its own, where nothing else comes or goes. The stand-in is too slow for the full million."""
    simulated = device != "cpu" and request.config.getoption("--driver") == "stand-in"
    batches = {"short": (6400, 640), "full": (1_000_000, 50_000)}[size][simulated]
    program = f"""
        import json, fake_driver
        from support.soak import soak
        print(json.dumps(soak({device!r}, fake_driver.load() if {simulated} else None, {batches}, rounds=5)))
    """
    done, held = json.loads(python(program, timeout=3600))
    print(done, *held, sep="\n")
    assert done["batches"] == batches
    assert min(done.values()) >= batches // 17
    warm, last = held[1], held[-1]
    for name, slack in SLACK.items():
        assert last.pop(name, 0) - warm.pop(name, 0) <= slack, name
    assert last == warm
