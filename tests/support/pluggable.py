"""PyTorch's side of the allocator's C interface, without PyTorch."""

import ctypes
import subprocess
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path

from edgepack.integrations import _caching
from edgepack.integrations._allocators import open_allocators


def build(folder):
    library = folder / "pluggable.so"
    source = Path(__file__).with_suffix(".cpp")
    subprocess.run(["g++", "-std=c++17", "-shared", "-fPIC", "-pthread", source, "-o", library, "-ldl"], check=True)
    return str(library)


class Caller:
    """With ``ctypes.PyDLL``, its calls keep the GIL."""

    def __init__(self, library, kind=ctypes.CDLL):
        self._library = kind(library)
        self._library.load(_caching.__file__.encode())
        for name, result, *arguments in [
            ("allocate", c_void_p, c_size_t, c_int, c_void_p, c_char_p),
            ("release", None, c_void_p),
            ("record_stream", None, c_void_p, c_void_p),
            ("begin_capture", None, c_int, c_void_p),
            ("replace_on_a_thread", c_void_p, c_void_p, c_size_t),
            ("use_after_shutdown", None, c_void_p),
        ]:
            function = getattr(self._library, name)
            function.restype, function.argtypes = result, arguments

    def __getattr__(self, name):
        return getattr(self._library, name)

    def use(self, memory):
        _caching.route_torch(list(open_allocators(memory, "PyTorch").values()))

    def allocate(self, size, stream=0, device=0):
        error = ctypes.create_string_buffer(1024)
        address = self._library.allocate(size, device, stream, error)
        if error.value:
            raise RuntimeError(error.value.decode())
        return address
