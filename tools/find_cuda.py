"""Print the root of the CUDA toolkit to build with: pip's, else CUDA_HOME's, else that of nvcc on PATH."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def candidates() -> Iterator[Path]:
    for entry in sys.path:
        yield Path(entry, "nvidia", "cu13")
    if home := os.environ.get("CUDA_HOME"):
        yield Path(home)
    if nvcc := shutil.which("nvcc"):
        plan = subprocess.run([nvcc, "--dryrun", "-E", "-x", "cu", "-"], capture_output=True, text=True)
        if top := re.search(r"^#\$ TOP=(.*)$", plan.stderr, re.MULTILINE):
            yield Path(top[1])


def main() -> None:
    for root in candidates():
        # PyTorch installs the headers without the compiler, so ask for both.
        if (root / "bin" / "nvcc").is_file() and (root / "include" / "cuda.h").is_file():
            print(root.resolve())
            return
    sys.exit("No CUDA toolkit found: install the build requirements of pyproject.toml, or set CUDA_HOME.")


if __name__ == "__main__":
    main()
