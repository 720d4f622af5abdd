"""A stand-in libcuda.so.1 with simulated GPUs: build it, load it and control it. See README.md."""

import ctypes
import fcntl
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = ROOT / "build" / "stand-in"
LIBRARY = "libcuda.so.1"

SANITIZERS = shlex.split(os.environ.get("STAND_IN_SANITIZE", ""))  # Set by `tools/dev sanitize`.
FLAGS = ["-std=c++17", "-g1", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra", "-Werror"]
KERNEL_FLAGS = ["-O2", "-fno-strict-aliasing", "-Wno-unknown-pragmas"]
# For translated PTX. A higher level takes longer to compile than it saves in a run of the tests.
MODULE_FLAGS = ["-std=c++17", "-O1", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off", "-w"]
# ThreadSanitizer takes a grid to be the work of the thread that runs it, so fibres stay off that thread's call stack.
FIBRE_FLAGS = ["--param=tsan-instrument-func-entry-exit=0"]


def _digest(*parts):
    contents = [part.read_bytes() if isinstance(part, Path) else part for part in parts]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout.strip()


def _make(target, *command):
    """Run a compiler unless its output exists. An interrupted run leaves no target behind."""
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        partial = target.with_suffix(".partial")
        _run(*command, "-o", partial)
        partial.rename(target)


def _strings(*parts):
    return ", ".join(json.dumps(str(part), ensure_ascii=False) for part in parts)


def _kernel_runner(cxx):
    """The one of jit.cpp and source.cpp that this build uses, with its flags and what else it is made from."""
    if SANITIZERS:
        product = sorted(path for path in (ROOT / "cuda").rglob("*") if path.suffix in {".h", ".cuh", ".cu"})
        return HERE / "source.cpp", KERNEL_FLAGS, product
    translator = [HERE / "kernel.h", *sorted(path for path in (HERE / "ptx").iterdir() if path.is_file())]
    definitions = {
        "JIT": _strings(sys.executable, "-I", HERE / "ptx"),
        "CXX": _strings(*cxx, *MODULE_FLAGS),
        "MODULES": _strings(CACHE / "modules" / _digest(cxx, MODULE_FLAGS, *translator)),
    }
    return HERE / "jit.cpp", ["-O1", *(f"-DSTAND_IN_{name}={value}" for name, value in definitions.items())], []


def build():
    """Compile the library unless it is cached, and return the folder that holds it."""
    cxx = shlex.split(os.environ.get("CXX") or "g++")
    compiler, headers = [*cxx, *FLAGS, *SANITIZERS], sorted(HERE.glob("*.h"))
    common = [(source, ["-O1"], []) for source in sorted(HERE.glob("*.cpp")) if source.stem not in ("jit", "source")]

    # Each object is named after what it is made from, so a change to one source recompiles one file.
    objects = {}
    for source, flags, inputs in [_kernel_runner(cxx), *common]:
        if SANITIZERS and source.stem in ("source", "fibres"):
            flags = [*flags, *FIBRE_FLAGS]
        digest = _digest(compiler, flags, source, *headers, *inputs)
        objects[CACHE / "objects" / f"{source.stem}-{digest}.o"] = [*compiler, *flags, "-c", source]
    exports = HERE / "exports.map"
    library = CACHE / _digest(exports, [path.name for path in objects]) / LIBRARY
    if library.exists():
        return library.parent

    toolkit = Path(_run(sys.executable, ROOT / "tools" / "find_cuda.py"))
    includes = ["-I", ROOT / "cuda", "-isystem", toolkit / "include"]
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock, ThreadPoolExecutor(os.cpu_count()) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        list(pool.map(lambda target: _make(target, *objects[target], *includes), objects))
        link = f"-Wl,-soname,{LIBRARY},--no-undefined,-Bsymbolic,--version-script"
        _make(library, *compiler, "-shared", link, "-Xlinker", exports, *objects)
    return library.parent


@functools.cache
def load():
    """Make the stand-in the driver of this process and its children. Call it before any driver call."""
    folder = build()
    search_path = [str(folder), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, search_path))
    stand_in = StandIn(folder)
    # Now, so that no test's time limit, or count of descriptors, includes the compiler.
    stand_in.compile(shipped_ptx())
    return stand_in


def shipped_ptx():
    return files("edgepack.backend").joinpath("kernels.ptx").read_text()


class StandIn:
    """The controls of the stand-in in this process."""

    def __init__(self, folder):
        self.folder = folder
        self._spec = None
        self._lib = lib = ctypes.CDLL(str(folder / LIBRARY))
        lib.stand_in_set_faults.restype = ctypes.c_bool
        lib.stand_in_queued.restype = ctypes.c_long
        lib.stand_in_fail_call.argtypes = [ctypes.c_long, ctypes.c_int]
        for name in ("compile", "fail_call", "calls", "live", "take_violations"):
            getattr(lib, f"stand_in_{name}").restype = ctypes.c_char_p

    def compile(self, ptx):
        """Translate and compile a module ahead of its loading."""
        if (log := self._lib.stand_in_compile(ptx.encode())) is not None:
            raise RuntimeError(f"the stand-in cannot run this PTX: {log.decode()}")

    def _set_faults(self, spec):
        if not self._lib.stand_in_set_faults(None if spec is None else spec.encode()):
            raise ValueError(f"cannot parse the faults {spec!r}")
        self._spec = spec

    @contextmanager
    def faults(self, spec):
        """Replace this process's faults for a while. Children read STAND_IN_FAULTS instead."""
        previous = self._spec
        self._set_faults(spec)
        try:
            yield
        finally:
            self._set_faults(previous)

    @contextmanager
    def fail_call(self, n, code=999):
        """Make the n-th driver call from now, counting from 1, return `code` and do nothing.

        Afterwards, `.name` of the yielded object is that call's name, or None if there were fewer calls.
        """
        if n < 1:
            raise ValueError("calls are counted from 1")
        failure = SimpleNamespace(name=None)
        self._lib.stand_in_fail_call(n, int(code))
        try:
            yield failure
        finally:
            if name := self._lib.stand_in_fail_call(0, 0):
                failure.name = name.decode()

    def calls(self):
        """Count the driver calls so far, by unversioned name. Subtract two counts to see a stretch."""
        lines = self._lib.stand_in_calls().decode().splitlines()
        return Counter({name: int(count) for name, count in map(str.split, lines)})

    def live(self):
        """Count what has been made and not yet released."""
        return json.loads(self._lib.stand_in_live())

    def violations(self):
        """Take the list of mistakes that a real driver would not have reported."""
        return self._lib.stand_in_take_violations().decode().splitlines()

    def queued(self):
        """Count the launches, copies, memsets and host functions that have not run."""
        return self._lib.stand_in_queued()
