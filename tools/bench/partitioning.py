"""A table that is partitioned over one rank and over two, each on one thread, beside the whole table and pyg-lib."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import edgepack as ep
from bench.common import Context, Rows

_LAUNCH = "-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"


def beside_whole_table(context: Context) -> Rows:
    """The ranks are on the CPU. On a GPU, the suite would have to know the machine's other cards."""
    if context.device != "cpu" or not context.has_peer("torch"):
        return
    with tempfile.TemporaryDirectory() as name:
        folder, (indptr, indices) = Path(name), context.csr
        context.graph.save(folder / "graph", progress=False)
        values = np.zeros((context.graph.num_nodes, 100), np.float16)
        ep.FeatureTable.build(context.graph, values, to=folder / "features", storage="float16", progress=False)
        np.savez(folder / "csr", rowptr=indptr, col=indices)
        environment = os.environ | {"EDGEPACK_THREADS": "1", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        for size in context.batch_sizes:
            for ranks in 1, 2:
                arguments = [name, context.graph_name, str(size), str(context.repeats)]
                program = [f"--nproc-per-node={ranks}", "-m", "bench.partitioning_rank", *arguments]
                subprocess.run([sys.executable, *_LAUNCH, *program], env=environment, check=True)
                yield from json.loads((folder / "rows.json").read_text())
