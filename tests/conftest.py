"""One suite for every target. A process has one driver, so `--driver` says what "cuda" means in this run."""

import gc
import os
import random
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import edgepack as ep
import fake_driver

TESTS = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--driver", choices=["stand-in", "real"], default="stand-in", help="what runs on 'cuda'")
    parser.addoption("--large", action="store_true", help="also run the tests that take gigabytes or minutes")
    parser.addoption("--shuffle", type=int, metavar="SEED", help="run the tests in a random order, across files")


def pytest_collection_modifyitems(config, items):
    if (seed := config.getoption("--shuffle")) is not None:
        random.Random(seed).shuffle(items)


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and not item.config.getoption("--large"):
        pytest.skip("takes gigabytes or minutes; pass --large")
    if item.get_closest_marker("footprint") and fake_driver.SANITIZERS:
        pytest.skip("measures memory, which a sanitizer inflates")


def pytest_configure(config):
    config.addinivalue_line("markers", "large: runs only with --large")
    config.addinivalue_line("markers", "footprint: is skipped under a sanitizer")
    if config.getoption("--shuffle") is not None and config.getoption("dist", None) == "loadfile":
        config.option.dist = "load"  # Or each worker would get whole files again.
    # A shell that runs the tests in the background has them, and their children, ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in [name for name in os.environ if name.startswith("EDGEPACK_") and name != "EDGEPACK_DATA"]:
        del os.environ[name]
    if config.getoption("--driver") == "stand-in":
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        fake_driver.load()


def pytest_report_header(config):
    return f"edgepack {ep.__version__}, with the {config.getoption('--driver')} driver"


@pytest.fixture
def stand_in(request):
    if request.config.getoption("--driver") != "stand-in":
        pytest.skip("needs the stand-in driver")
    return fake_driver.load()


@pytest.fixture(autouse=True)
def no_earlier_garbage():
    """A kept traceback leaves tables in a cycle. Freed later, they would call the driver amid another test."""
    gc.collect()
    gc.freeze()  # So that each collection walks only what is new.


@pytest.fixture(autouse=True)
def no_violations(request):
    """Whatever a test does, the driver must not be misused."""
    yield
    if request.config.getoption("--driver") == "stand-in":
        assert fake_driver.load().violations() == []


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    return request.param


@pytest.fixture
def memory(device):
    """A reservation that must be empty again when the test's objects have gone."""
    with ep.Reservation(device) as reservation:
        yield reservation
    if reservation.reserved:
        gc.collect()
    assert (reservation.used, reservation.reserved) == (0, 0)


@pytest.fixture
def gpus():
    """gpus(n) names n GPUs. A machine with fewer lists them more than once, which takes the same path."""
    from edgepack.backend._devices import visible_gpus

    names = [card.name for card in visible_gpus()[0]]
    return lambda count: [names[i % len(names)] for i in range(count)]


@pytest.fixture
def data():
    if "EDGEPACK_DATA" not in os.environ:
        pytest.skip("EDGEPACK_DATA does not name the folder of public graphs")
    return Path(os.environ["EDGEPACK_DATA"])


@pytest.fixture
def python(tmp_path):
    """python(code, **environment) runs a program outside the checkout, and returns what it printed."""

    def run(code, timeout=120, **environment):
        script = tmp_path / "program.py"
        script.write_text("import numpy as np, edgepack as ep\n" + textwrap.dedent(code))
        merged = (
            os.environ
            | {"PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(TESTS)]))}
            | environment
        )
        done = subprocess.run(
            [sys.executable, script], cwd=tmp_path, env=merged, capture_output=True, text=True, timeout=timeout
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run
