"""Imports a framework, or says how to get it."""

import importlib
from types import ModuleType

_PACKAGES = {"torch_geometric": "torch-geometric", "cupy": "cupy-cuda13x", "paddle": "paddlepaddle"}


def require(module: str, extra: str) -> ModuleType:
    """Import ``module`` for the integration ``extra``. One that is installed but broken raises its own error."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        package = _PACKAGES.get(module, module)
        raise ModuleNotFoundError(
            f"edgepack.integrations.{extra} needs {package}, which is not installed. "
            f'Run `pip install {package}`, or `pip install ".[{extra}]"` in a clone of edgepack.',
            name=module,
        ) from None
