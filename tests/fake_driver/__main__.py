"""Build the stand-in and print its folder, for LD_LIBRARY_PATH."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # Needed when run as a folder.

from fake_driver import SANITIZERS, build, load

# Loading it also compiles the shipped PTX. A sanitized one runs no PTX, and loads only beside its runtime.
print(build() if SANITIZERS else load().folder)
