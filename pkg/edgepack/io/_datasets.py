"""The folders in which OGB and KONECT publish a graph, with features, labels and notes beside its edges."""

import glob
import itertools
import os

from edgepack._errors import InputError
from edgepack.io._files import BadLine, reading
from edgepack.table._edges import MAX_NODES


def find_edges(folder: str) -> tuple[str, int | None]:
    """Returns a dataset's file of edges, and any number of nodes that it gives. Any other path stands for itself."""
    for raw in folder, os.path.join(folder, "raw"):
        if counts := _file(raw, "num-node-list"):
            if edges := _file(raw, "edge"):
                return edges, _count(counts)
            raise InputError(f"{raw} has num-node-list.csv, as OGB's datasets do, but no edge.csv")
        if _file(raw, "num-node-dict"):
            raise InputError(f"{raw} is a typed graph of OGB; name one edge.csv.gz under its relations folder")
    outs = glob.glob("out.*", root_dir=folder)
    if len(outs) == 1 and glob.glob("meta.*", root_dir=folder):
        return os.path.join(folder, outs[0]), None
    return folder, None


def is_dataset_file(name: str, edges: str) -> bool:
    """Whether ``find_edges`` looks for a file of this name, in the dataset in which it found ``edges``."""
    konect = os.path.basename(edges).startswith("out.")
    return name.startswith(("out.", "meta.") if konect else ("edge.csv", "num-node-"))


def _file(folder: str, stem: str) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, stem + end) for end in (".csv.gz", ".csv"))), None)


def _count(path: str) -> int:
    with reading(path) as source:
        lines = (line for block in source.blocks() for line in block.lines() if line[1].strip())
        (number, count), *more = list(itertools.islice(lines, 2)) or [(1, "")]
        if more:
            raise BadLine(more[0][0], "this dataset has several graphs, each with ids of its own; a table holds one")
        if not (count.strip().isdecimal() and len(count) < 20 and int(count) <= MAX_NODES):
            raise BadLine(number, f"expected a number of nodes, at most {MAX_NODES}, but found {count[:80]!r}")
        return int(count)
