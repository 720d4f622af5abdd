import re
import subprocess
from importlib.resources import files

import pytest

import find_cuda

PTX = files("edgepack.backend") / "kernels.ptx"


def test_the_oldest_supported_driver_and_gpu_can_load_it():
    assert re.findall(r"^\.(?:version|target) (\S+)", PTX.read_text(), re.MULTILINE) == ["9.0", "sm_75"]


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_it_assembles_without_spills(arch, tmp_path):
    ptxas = next((root / "bin/ptxas" for root in find_cuda.candidates() if (root / "bin/ptxas").exists()), None)
    if ptxas is None:
        pytest.skip("no CUDA toolkit")
    done = subprocess.run([ptxas, "-v", f"-arch={arch}", PTX, "-o", tmp_path / "cubin"], capture_output=True, text=True)
    frames = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", done.stderr)
    assert done.returncode == 0, done.stderr
    assert frames == [("0", "0", "0")] * PTX.read_text().count(".entry ")
