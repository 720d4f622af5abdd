"""Print the root of the CUDA toolkit whose headers the build uses: pip's, else CUDA_HOME's, else nvcc's on PATH."""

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
        # The bindings include both, and PyTorch installs only the first.
        if all((root / "include" / header).is_file() for header in ("cuda.h", "cudaProfiler.h")):
            print(root.resolve())
            return
    sys.exit("No CUDA toolkit found: install the build requirements of pyproject.toml, or set CUDA_HOME.")


if __name__ == "__main__":
    main()
