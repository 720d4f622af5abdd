"""The driver: whether it starts, what it sees, and whether it is new enough. No context is made."""

import re
from importlib.resources import files
from pathlib import Path

from edgepack import DeviceError
from edgepack.backend import _cuda
from edgepack_verify._tasks import Finding, Result, Step


def start(step: Step) -> Result:
    step("start the driver")
    cuda = _cuda.version_name(_cuda.driver_version())
    step("list the GPUs")
    gpus = [info.name for info in _cuda.list_gpus()]
    if not gpus:
        raise Finding("no-gpu", "the driver started, and sees no GPU")
    try:
        release = Path("/sys/module/nvidia/version").read_text().strip()
    except OSError:  # Some containers hide it.
        release = None
    summary = f"{f'release {release}, ' if release else ''}supports CUDA {cuda}"
    return summary, {"release": release, "cuda": cuda, "gpus": gpus}


def ptx(step: Step) -> Result:
    """Compare the PTX's version with the driver's. Each GPU's own check then loads it."""
    step("read the kernels")
    try:
        text = files("edgepack.backend").joinpath("kernels.ptx").read_bytes()
        needed, capability = _cuda.ptx_requirements(text)
    except (OSError, DeviceError) as error:
        raise Finding("import", str(error)) from error
    header, kernels = re.search(rb"^\.version (\S+)", text, re.MULTILINE), text.count(b".entry ")
    if not header or not kernels:
        raise Finding("import", "kernels.ptx is damaged")
    step("compare versions")
    _cuda.require_driver(_cuda.driver_version(), needed)
    version, needs = header[1].decode(), f"CUDA {_cuda.version_name(needed)} and compute capability {capability / 10}"
    return f"{kernels} kernels in PTX {version} need {needs}", {"ptx": version, "kernels": kernels}
