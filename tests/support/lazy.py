"""Every argument that takes a vector or a list, given inputs that no machine could read."""

import itertools
import resource
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import edgepack as ep
from edgepack.integrations._loader import BaseLoader

RELATION = "a", "r", "a"


class Repeated(Sequence):
    def __init__(self, item, count):
        self.item, self.count = item, count

    def __len__(self):
        return self.count

    def __getitem__(self, i):
        return self.item


INPUTS = {
    **{f"range(2**{bits})": range(2**bits) for bits in (40, 62, 70)},
    "a range that only the cap refuses": range(2**28),
    "nested ranges": [range(2**40)] * 2,
    "a sequence of integers": Repeated(0, 2**40),
    "a sequence of strings": Repeated("r", 2**40),
    "a sequence too long for len()": Repeated(0, 2**70),
    **{
        f"broadcast {dtype}": np.broadcast_to(np.zeros((), dtype), 2**40) for dtype in (">i8", "f2", "O", "U1", "M8[D]")
    },
}


def calls(memory):
    how = {"memory": memory}
    graph = ep.GraphTable.from_edges([0, 1], [1, 0], times=np.array([1, 2], "M8[s]"), **how)
    typed = ep.TypedGraph.from_edges({RELATION: ([0], [0])}, **how)
    Path("named.txt").write_text("a b\n")
    names = ep.read_edges("named.txt", header=False, **how).names
    sampler, temporal = ep.NeighborSampler(graph, [1]), ep.NeighborSampler(graph, [1], temporal="last")
    return {
        "seeds": sampler.sample,
        "seed_times": lambda huge: temporal.sample([0], seed_times=huge),
        "links": lambda huge: ep.LinkSampler(graph, [1]).sample([0], huge),
        "weights of negatives": lambda huge: ep.LinkSampler(graph, [1], negatives=ep.Negatives(1, weights=huge)),
        "a subgraph": lambda huge: ep.induced_subgraph(graph, huge),
        "starts": ep.RandomWalker(graph, 2).walk,
        "metapath": lambda huge: ep.RandomWalker(typed, 2, metapath=huge),
        "exclude": lambda huge: ep.RandomWalker(typed, 2).walk([0]).pairs(1, exclude=huge),
        "a query": graph.degree,
        "a gather": ep.FeatureTable(graph, [1.0, 2.0]).gather,
        "edges": lambda huge: ep.GraphTable.from_edges(huge, huge, **how),
        "weights": lambda huge: ep.GraphTable.from_edges([0], [1], weights=huge, **how),
        "typed edges": lambda huge: ep.TypedGraph.from_edges({RELATION: (huge, huge)}, **how),
        "indptr": lambda huge: ep.GraphTable.from_csr(huge, [0], **how),
        "a builder's nodes": lambda huge: ep.GraphBuilder(nodes=huge, **how),
        "a chunk": lambda huge: ep.GraphBuilder(**how).add(huge, huge),
        "features": lambda huge: ep.FeatureTable(graph, huge),
        "slots": lambda huge: ep.SlotTable(graph, {"tags": ([0, 1, 2], huge)}),
        "names": names.encode,
        "keys of names": names.decode,
        "a loader's seeds": lambda huge: BaseLoader(sampler, huge, 2),
    }


def other_outcomes():
    """What happened wherever that was no EdgepackError. A process that calls this can grow by 1 GiB at most."""
    by_name, found = calls(ep.Reservation("cpu")), {}
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (size + 2**30, resource.RLIM_INFINITY))
    cases = [(name, *each) for name in by_name for each in INPUTS.items()]
    cases.remove(("names", "a range that only the cap refuses", range(2**28)))
    cases += [(name, "broadcast integers", np.broadcast_to(0, 2**40)) for name in ("keys of names", "a loader's seeds")]
    cases += [(name, "endless", itertools.repeat(("a", "a"))) for name in ("seeds", "metapath", "exclude")]
    for name, kind, huge in cases:
        try:
            by_name[name](huge)
            found[f"{name}: {kind}"] = "granted"
        except ep.EdgepackError:
            pass
        except Exception as error:
            found[f"{name}: {kind}"] = repr(error)
    return found
