"""Choosing a device, and being a good guest on it."""

import ctypes.util

import pytest
from cuda.bindings import driver as cu

import edgepack as ep
from support import gpu

ASK = """
    for name in "auto", "cuda":
        try:
            print(ep.Reservation(name).devices[0])
        except ep.DeviceError as error:
            print(error)
"""


def test_importing_and_the_cpu_touch_neither_cuda_nor_the_environment(python):
    program = """
        import os, sys
        before = dict(os.environ)
        ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cpu")), [1]).sample([1])
        print([name for name in sys.modules if name.startswith(("cuda.", "torch"))])
        print("libcuda" in open("/proc/self/maps").read())
        ep.GraphTable.from_edges([1], [2]).keys()
        print(before == os.environ)
    """
    assert python(program).splitlines() == ["[]", "False", "True"]


def test_with_no_driver_auto_is_the_cpu_and_cuda_an_error(python, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "")
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has a driver")
    auto, cuda = python(ASK).splitlines()
    assert auto == "cpu"
    assert cuda.startswith("cannot use 'cuda': no NVIDIA driver is installed")


def test_with_no_visible_gpu_auto_is_the_cpu(python):
    auto, cuda = python(ASK, CUDA_VISIBLE_DEVICES="").splitlines()
    assert auto == "cpu"
    assert "no GPU is visible (CUDA_VISIBLE_DEVICES='')" in cuda


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("init=803", "SYSTEM_DRIVER_MISMATCH"), ("version=12080", "supports CUDA 12.8"), ("no_vmm=0", "virtual memory")],
)
def test_a_broken_gpu_never_falls_back(stand_in, python, fault, cause):
    auto, cuda = python(ASK, STAND_IN_FAULTS=fault).splitlines()
    assert auto == cuda
    assert cause in cuda
    assert "edgepack-verify" in cuda


def test_a_device_that_does_not_exist_is_named():
    with pytest.raises(RuntimeError, match="there is no 'cuda:99': the visible GPUs are cuda:0") as caught:
        ep.Reservation(["cuda:0", "cuda:99"], limit="2MiB")
    assert isinstance(caught.value, ep.DeviceError)


def test_cuda_is_the_current_contexts_gpu_and_that_context_stays(stand_in):
    assert ep.Reservation("cuda").devices == ("cuda:0",)
    with gpu.context(3) as theirs:
        assert ep.Reservation("cuda").devices == ep.Reservation().devices == ("cuda:3",)
        sampler = ep.NeighborSampler(ep.GraphTable.from_edges([1], [2], memory=ep.Reservation("cuda:1")), [1])
        sampler.sample([1]).nodes.__dlpack__()
        with pytest.raises(ep.UnknownKeyError):
            sampler.sample([5])
        del sampler
        assert gpu.ok(cu.cuCtxGetCurrent()) == theirs
    assert stand_in.live()["context_depth"] == 0
