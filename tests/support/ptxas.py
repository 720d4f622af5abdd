"""NVIDIA's assembler, which is also the compiler inside each driver."""

import subprocess
from importlib.metadata import PackageNotFoundError, distribution

import pytest

_PLACES = {
    "oldest": ("nvidia-cuda-nvcc-cu12", "nvidia/cuda_nvcc/bin/ptxas"),
    "current": ("nvidia-cuda-nvcc", "nvidia/cu13/bin/ptxas"),
}


def assemble(ptx, which, arch):
    """Return what the "oldest" or the "current" ptxas says of each kernel."""
    package, path = _PLACES[which]
    try:
        ptxas = distribution(package).locate_file(path)
    except PackageNotFoundError:
        pytest.skip(f"{package} is not installed")
    command = [ptxas, "--verbose", f"--gpu-name={arch}", "--output-file=/dev/null", "-"]
    done = subprocess.run(command, input=ptx, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr
