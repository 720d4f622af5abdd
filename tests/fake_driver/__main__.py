"""Build the stand-in and print its folder, for LD_LIBRARY_PATH."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # Needed when run as a folder.

from fake_driver import load

print(load().folder)
