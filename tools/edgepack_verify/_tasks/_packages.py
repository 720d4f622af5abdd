"""Whether the packages import, and their versions."""

import importlib
import importlib.metadata
import platform
from pathlib import Path
from types import ModuleType

from edgepack_verify._tasks import Finding, Result, Step


def load(step: Step, name: str, finding: str = "import") -> ModuleType:
    step(f"import {name}")
    try:
        return importlib.import_module(name)
    except Exception as error:  # A binary built for another version can raise anything.
        raise Finding(finding, f"{type(error).__name__}: {error}") from error


def core(step: Step) -> Result:
    edgepack, numpy = load(step, "edgepack"), load(step, "numpy")
    if edgepack.__file__ is None:
        raise Finding("import", f"the name leads to {next(iter(edgepack.__path__))}, a folder that is not the package")
    python = platform.python_version()
    data = {
        "edgepack": edgepack.__version__,
        "numpy": numpy.__version__,
        "python": python,
        "path": str(Path(edgepack.__file__).parent),
    }
    return f"{edgepack.__version__}, with NumPy {numpy.__version__} on Python {python}", data


def bindings(step: Step) -> Result:
    load(step, "edgepack.backend._cuda")
    try:
        version = importlib.metadata.version("cuda-bindings")  # The cuda-python metapackage need not be there.
    except importlib.metadata.PackageNotFoundError:
        version = "of unknown version"
    return f"cuda-bindings {version}", {"cuda-bindings": version}
