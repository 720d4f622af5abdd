"""Write dist/bundle, for a GPU machine with no network and this interpreter's version. There, call its `run`."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUNDLE = ROOT / "dist" / "bundle"
FOR_TESTS = ["pytest", "safetensors"]
PEER = [f"{name}-cu13==26.10.*" for name in ("libwholegraph", "pylibwholegraph", "librmm", "rmm")]
PLATFORMS = [f"--platform=manylinux_2_{glibc}_x86_64" for glibc in (17, 24, 27, 28)]


def pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dependencies", action="store_true", help="add the packages that edgepack and its tests need")
    parser.add_argument("--peer", action="store_true", help="add WholeGraph, which needs PyTorch there")
    arguments = parser.parse_args()

    shutil.rmtree(BUNDLE, ignore_errors=True)
    wheels = BUNDLE / "wheels"
    pip("wheel", "--wheel-dir", wheels, ROOT, *(FOR_TESTS if arguments.dependencies else ["--no-deps"]))
    if arguments.peer:
        pip("download", "--dest", wheels, "--no-deps", *PLATFORMS, *PEER, "rapids-logger==0.3.*")
    for folder in "tests", "tools", "docs":
        shutil.copytree(ROOT / folder, BUNDLE / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in "pyproject.toml", "README.md":
        shutil.copy(ROOT / file, BUNDLE)
    (BUNDLE / "tools" / "run-bundle").rename(BUNDLE / "run")
    print(f"Copy {BUNDLE} to the GPU machine, and call its ./run")


if __name__ == "__main__":
    main()
