"""graphbolt_child.py FOLDER FANOUT...: for each method and step on standard input, it prints the nodes sampled."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np


def main() -> None:
    os.environ["DGLBACKEND"] = "pytorch"
    with redirect_stdout(sys.stderr):  # DGL prints as it is imported.
        import dgl
        import torch
        from dgl import graphbolt

    torch.set_num_threads(1)
    folder, fanouts = Path(sys.argv[1]), [torch.tensor([int(fanout)]) for fanout in sys.argv[2:]]
    indptr, indices, seeds = (
        torch.from_numpy(np.load(folder / "arrays.npz")[name].astype(np.int32))
        for name in ("indptr", "indices", "seeds")
    )
    graph = graphbolt.fused_csc_sampling_graph(indptr, indices)
    for request in map(str.strip, sys.stdin):
        if request == "name":
            print(f"GraphBolt {dgl.__version__}", flush=True)
            continue
        method, step = request.split()
        nodes, sample = seeds[int(step)], graph.sample_layer_neighbors if method == "labor" else graph.sample_neighbors
        for fanout in fanouts:
            nodes = graphbolt.unique_and_compact_csc_formats(sample(nodes, fanout).sampled_csc, nodes)[0]
        print(len(nodes), flush=True)


if __name__ == "__main__":
    main()
