"""WholeGraph, which edgepack is compared with on a GPU. It is yielded once for every way of setting it up."""

import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.common import FANOUTS, Context

Seeds = list[NDArray[np.int64]]


class Peer(NamedTuple):
    name: str
    bits_an_edge: float  # Without weights, which take 32 more.
    run: Callable[[Seeds, bool], Callable[[int], int]]  # Of the seeds, and whether to weight.


def _bits(indptr: Any, indices: Any) -> float:
    return float(round(8 * (indptr.nbytes + indices.nbytes) / len(indices), 2))


def wholegraph(context: Context) -> Iterator[Peer]:
    if not context.has_peer("pylibwholegraph"):
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port), NCCL_SOCKET_IFNAME="lo")
    import librmm
    import rapids_logger
    import torch

    rapids_logger.load_library()
    librmm.load_library()
    import pylibwholegraph.torch as wg

    ordinal = int(context.device.partition(":")[2])
    communicator, _ = wg.init_torch_env_and_create_wm_comm(0, 1, ordinal, 1, wm_log_level="error")
    indptr, indices = context.csr[0], context.csr[1].view(np.int32)
    tensors = []
    for array in map(torch.from_numpy, (indptr, indices, context.weights)):
        tensor = wg.create_wholememory_tensor(communicator, "continuous", "cuda", [len(array)], array.dtype, None)
        tensor.get_local_tensor()[0].copy_(array)
        tensors.append(tensor)
    graph = wg.GraphStructure()
    graph.set_csr_graph(*tensors[:2])
    graph.set_edge_attribute("w", tensors[2])

    def run(seeds: Seeds, weighted: bool) -> Callable[[int], int]:
        on_device = [torch.from_numpy(batch).int().cuda() for batch in seeds]

        def sample(step: int) -> int:
            _, edges, *_ = graph.multilayer_sample_without_replacement(
                on_device[step], FANOUTS, "w" if weighted else None
            )
            torch.cuda.synchronize()
            return sum(hop.shape[1] for hop in edges)

        return sample

    yield Peer("WholeGraph as installed", _bits(indptr, indices), run)
    _use_native_allocator()
    yield Peer("WholeGraph with its C++ allocator", _bits(indptr, indices), run)
    for tensor in tensors:
        wg.destroy_wholememory_tensor(tensor)
    wg.finalize()


def _use_native_allocator() -> None:
    """WholeGraph's fastest set-up: its optional C++ allocation callbacks instead of Python ones."""
    import libwholegraph
    from pylibwholegraph.torch import wholegraph_env as env
    from torch.utils.cpp_extension import load

    root = Path(libwholegraph.__file__).parent
    sources = [str(path) for path in Path(env.get_cpp_extension_src_path(), "torch_cpp_ext").glob("*.cpp")]
    with tempfile.NamedTemporaryFile("w", suffix=".h") as mend:
        # As shipped in 26.10 it calls an undeclared overload and drops a const.
        mend.write(
            "namespace wholegraph_torch { void free_context_data(void*);"
            " inline void free_context_data(void* c, void*) { free_context_data(c); } }\n"
        )
        mend.flush()
        env.torch_cpp_ext_lib = load(
            "pylibwholegraph_torch_ext",
            sources,
            extra_cflags=["-O2", "-fpermissive", f"-include{mend.name}", f"-I{root}/include"],
            extra_ldflags=[f"-L{root}/lib64", "-lwholegraph"],
            with_cuda=True,
        )
    env.torch_cpp_ext_loaded = True
