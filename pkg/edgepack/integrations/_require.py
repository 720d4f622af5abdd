"""Imports a framework, or says how to get it, or a build of it that can use a GPU."""

import importlib
from types import ModuleType

from edgepack._errors import DeviceError

_PACKAGES = {"torch_geometric": "torch-geometric", "cupy": "cupy-cuda13x", "paddle": "paddlepaddle"}


def require(module: str, extra: str) -> ModuleType:
    """Import ``module`` for the integration ``extra``. One that is installed but broken raises its own error."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        package = _PACKAGES.get(module, module)
        older = ' With CUDA 12, those are cupy-cuda12x and ".[cupy-cuda12]".' if module == "cupy" else ""
        raise ModuleNotFoundError(
            f"edgepack.integrations.{extra} needs {package}, which is not installed. "
            f'Run `pip install {package}`, or `pip install ".[{extra}]"` in a clone of edgepack.{older}',
            name=module,
        ) from None


def cannot_use_gpu(framework: str, device: str, remedy: str) -> DeviceError:
    return DeviceError(
        f"the table is on {device}, but this {framework} cannot use a GPU. {remedy}, or keep the table in "
        "ep.Reservation('cpu')."
    )
