"""graphbolt_child.py FOLDER FANOUT...: for each step that it reads from standard input, it prints the edges sampled."""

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
        nodes, edges = seeds[int(request)], 0
        for fanout in fanouts:
            sampled = graph.sample_neighbors(nodes, fanout).sampled_csc
            nodes, compacted = graphbolt.unique_and_compact_csc_formats(sampled, nodes)[:2]
            edges += len(compacted.indices)
        print(edges, flush=True)


if __name__ == "__main__":
    main()
