"""The driver: whether it starts, what it sees, and whether it is new enough. No context is made."""

import re
from importlib.resources import files
from pathlib import Path

from edgepack.backend import _cuda
from edgepack_verify._tasks import Finding, Result, Step


def _cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def start(step: Step) -> Result:
    step("start the driver")
    cuda = _cuda_version(_cuda.driver_version())
    step("list the GPUs")
    gpus = [card.name for card in _cuda.cards()]
    if not gpus:
        raise Finding("no-gpu", "the driver started, and sees no GPU")
    try:
        release = Path("/sys/module/nvidia/version").read_text().strip()
    except OSError:  # Some containers hide it.
        release = None
    summary = f"{f'release {release}, ' if release else ''}supports CUDA {cuda}"
    return summary, {"release": release, "cuda": cuda, "gpus": gpus}


def ptx(step: Step) -> Result:
    """By version. Each GPU's check then loads it for real."""
    step("read the kernels")
    try:
        text = files("edgepack.backend").joinpath("kernels.ptx").read_bytes().decode(errors="replace")
    except OSError as error:
        raise Finding("import", str(error)) from error
    header, kernels = re.search(r"^\.version (\S+)", text, re.MULTILINE), text.count(".entry ")
    if not header or not kernels:
        raise Finding("import", "kernels.ptx is damaged")
    step("compare versions")
    needed, found = _cuda.OLDEST_DRIVER, _cuda.driver_version()
    summary = f"{kernels} kernels in PTX {header[1]} need CUDA {_cuda_version(needed)}"
    if found < needed:
        raise Finding("old-driver", f"{summary}, and the driver supports only {_cuda_version(found)}")
    return f"{summary}, which the driver supports", {"ptx": header[1], "kernels": kernels}
