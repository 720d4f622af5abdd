"""Choosing a device, and being a good guest on it."""

import ast
import ctypes.util
import subprocess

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
    [("init=803", "SYSTEM_DRIVER_MISMATCH"), ("jit_error=0", "compiler said: an injected fault of the JIT compiler")],
)
def test_a_broken_gpu_never_falls_back(stand_in, python, fault, cause):
    auto, cuda = python(ASK, STAND_IN_FAULTS=fault).splitlines()
    assert auto == cuda
    assert cause in cuda
    assert "edgepack-verify" in cuda


RECORDED = """
    import warnings
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        print(*[ep.Reservation().devices[0] for _ in range(2)], ep.GraphTable.from_edges([1], [2]).memory.devices[0])
    print([(each.category.__name__, str(each.message), each.filename == __file__) for each in caught])
"""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("version=11080", "the driver supports CUDA 11.8, and edgepack needs 12.0, which came with driver 525"),
        ("capability=0:61", "has compute capability 6.1, and edgepack needs 7.0 or later"),
        ("no_vmm=0", "does not support virtual memory management"),
    ],
)
def test_an_unsupported_gpu_makes_auto_the_cpu_with_one_warning(stand_in, python, fault, cause):
    devices, warned, auto, cuda = python(RECORDED + ASK, STAND_IN_FAULTS=fault).splitlines()
    ((category, message, blames_the_caller),) = ast.literal_eval(warned)
    assert (devices, auto, category, blames_the_caller) == ("cpu cpu cpu", "cpu", "EdgepackWarning", True)
    assert cause in message
    assert cause in cuda
    assert "devices='cpu'" in message


def test_asking_for_the_cpu_silences_that_warning(stand_in, python):
    printed = python(RECORDED, STAND_IN_FAULTS="version=11080", EDGEPACK_DEVICES="cpu")
    assert printed.splitlines() == ["cpu cpu cpu", "[]"]


def test_a_driver_that_the_bindings_cannot_attach_to_is_named_by_its_version(stand_in, python, tmp_path):
    """Before CUDA 12, a driver lacks the call through which the bindings find all others."""
    source = "int cuDriverGetVersion(int* version) { *version = 11040; return 0; }"
    subprocess.run(["gcc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=source, text=True, check=True)
    devices, warned = python(RECORDED, LD_LIBRARY_PATH=str(tmp_path)).splitlines()
    assert devices == "cpu cpu cpu"
    assert "the driver supports CUDA 11.4" in warned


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
