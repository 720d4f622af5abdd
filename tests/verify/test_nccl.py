"""--nccl. Only the last test runs NCCL itself, and only on a real GPU."""

import importlib.util

import pytest

from edgepack_verify import run_check
from edgepack_verify._children import Children
from edgepack_verify._run import all_reduce

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

# A PyTorch whose all-reduce returns without an error, and without adding anything.
IDLE_TORCH = """
import sys
from unittest.mock import MagicMock
torch = sys.modules["torch"] = MagicMock(__version__="0")
sys.modules["torch.distributed"] = torch.distributed
torch.from_numpy = lambda values: MagicMock(**{"to.return_value.cpu.return_value.numpy.return_value": values})
"""


def test_a_missing_pytorch_is_a_finding(machine, shadow):
    machine(gpus=1)
    shadow("torch", "raise ImportError('no torch here')")
    (failure,) = run_check(nccl=True, timeout=3600).failures
    assert (failure.name, failure.finding, failure.devices) == ("nccl", "no-torch", ())


def test_wrong_sums_fail(shadow):
    shadow("torch", IDLE_TORCH)
    check = all_reduce(Children(3600), ["cuda:0", "cuda:1"])
    assert (check.status, check.finding, check.step) == ("failed", "nccl", "compare")
    assert check.summary.startswith("1048576 of 1048576 sums")


@needs_torch
def test_over_gloo(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    check = all_reduce(Children(3600), ["cpu", "cpu"])
    assert check.status == "passed", check


@needs_torch
def test_over_nccl(request):
    if request.config.getoption("--driver") != "real":
        pytest.skip("needs a real GPU")
    (check,) = (check for check in run_check(nccl=True, timeout=3600).checks if check.name == "nccl")
    if check.finding == "no-torch":
        pytest.skip(check.summary)
    assert check.status == "passed", check
