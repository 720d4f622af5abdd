"""Compile CUDA C++ to PTX with NVRTC: compile_ptx.py SOURCE INCLUDE_FOLDER OUTPUT DEPFILE.

A driver loads no PTX that is newer than itself, so the compiler is that of the oldest supported driver. PyPI has
CUDA 12's NVRTC, but not its nvcc.
"""

import ctypes
import sys
from importlib.metadata import distribution
from pathlib import Path

OPTIONS = [
    "--std=c++17",
    "--gpu-architecture=compute_70",
    "--device-int128",
    "--device-as-default-execution-space",  # Otherwise NVRTC takes a generic lambda for a host function.
]


def compile_ptx(source: Path, include: Path) -> bytes:
    folder = Path(str(distribution("nvidia-cuda-nvrtc-cu12").locate_file("nvidia/cuda_nvrtc/lib")))
    for builtins in folder.glob("libnvrtc-builtins.so.*"):  # NVRTC opens this by name, and would not look here.
        ctypes.CDLL(str(builtins))
    nvrtc, program = ctypes.CDLL(str(folder / "libnvrtc.so.12")), ctypes.c_void_p()
    nvrtc.nvrtcGetErrorString.restype = ctypes.c_char_p

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value

    options = [*(option.encode() for option in OPTIONS), b"--include-path=" + bytes(include)]
    result = nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    result = result or nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    if (log := fetch("ProgramLog")) or result:  # A warning stops the build too.
        sys.exit(f"{log.decode()}\nNVRTC ended with {nvrtc.nvrtcGetErrorString(result).decode()}.")
    return fetch("PTX")


def main() -> None:
    source, include, output, depfile = map(Path, sys.argv[1:])
    output.write_bytes(compile_ptx(source, include))
    # NVRTC does not say which headers it read, so the output depends on all that a kernel may include.
    headers = [path for path in include.rglob("*") if path.suffix in (".h", ".cuh") and path.parent.name != "cpu"]
    names = (str(path).replace(" ", "\\ ") for path in headers)
    depfile.write_text(f"{output}: {' '.join(names)}\n")


if __name__ == "__main__":
    main()
