"""read_pglbox, and what it returns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgepack._arguments import flag
from edgepack._arrow import import_arrow
from edgepack._errors import InputError, system_errors
from edgepack._forks import forks_delayed
from edgepack._progress import progress_bar
from edgepack._settings import Settings
from edgepack.io._files import total_size
from edgepack.memory._reservation import Reservation, reservation_for
from edgepack.table._build import host_scratch
from edgepack.table._format import EdgeType
from edgepack.table._slots import SlotTable
from edgepack.table._typed import TypedGraph


@dataclass(frozen=True, eq=False)
class PGLBoxData:
    """A PGLBox configuration and its data, in edgepack's terms. A number that it leaves out is None.

    Attributes
    ----------
    graph : TypedGraph
        A relation keeps its whole name: ``("u", "u2buy2i", "i")``. Keys are uint64.
    slots, float_slots : dict from node type to SlotTable
        Of uint64 and of float32, for the types that have any such value.
    metapaths : list of lists of edge types
        Each is a ``metapath`` for ``RandomWalker``.
    steps, walks_per_node : int
        ``walk_len - 1`` and ``walk_times``.
    window, negatives, exclude
        For ``Walks.pairs``, with ``shrink=True``: ``win_size``, ``neg_num`` and ``excluded_train_pair``.
    fanouts, weighted
        ``samples`` and ``weighted_sample``.
    skipped : dict from str to int
        How many node lines were passed over, as PGLBox passes them over, by reason.
    """

    graph: TypedGraph
    slots: dict[str, SlotTable]
    float_slots: dict[str, SlotTable]
    metapaths: list[list[EdgeType]]
    steps: int | None
    walks_per_node: int | None
    window: int | None
    negatives: int | None
    exclude: list[tuple[str, str]]
    fanouts: list[int]
    weighted: bool
    skipped: dict[str, int]


def read_pglbox(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    data: str | os.PathLike[str] | None = None,
    weights: bool | None = None,
    dedupe: bool = False,
    memory: Reservation | None = None,
    placement: str | None = None,
    progress: bool = True,
) -> PGLBoxData:
    """Read a PGLBox configuration and its edge and node files, sharded or not.

    Parameters
    ----------
    config : path or mapping
        The YAML file, or its keys and values.
    data : path, optional
        The folder of the data, in place of ``graph_data_local_path``, which is taken from the file's own folder.
    weights : bool, optional
        Whether the graph has weights, 1 for a line that gives none. By default it has if any line gives one, or
        ``weighted_sample`` is set.
    dedupe, memory, placement
        As for ``TypedGraph.from_edges``.
    progress : bool
        Whether long reading shows a bar, if standard error is a terminal.

    Examples
    --------
    >>> import pathlib
    >>> _ = pathlib.Path("clicks.txt").write_text("1\\t7\\n2\\t7\\n")
    >>> box = ep.read_pglbox({"etype2files": "user2item:clicks.txt", "symmetry": True, "walk_len": 24})
    >>> box.graph.edge_types, box.steps
    ([('user', 'user2item', 'item'), ('item', 'item2user', 'user')], 23)
    """
    # These import Arrow and YAML, which a program that only samples should not wait for.
    import_arrow()
    with forks_delayed, system_errors("import the readers"):
        from edgepack.io.pglbox._config import Config, reverse_of
        from edgepack.io.pglbox._nodes import Nodes
        from edgepack.io.pglbox._shards import Lines, joined, read_lines

    settings, dedupe = Config(config, data), flag(dedupe, "dedupe")
    wanted = weights is None or flag(weights, "weights")
    if settings.weighted and not wanted:
        raise InputError("weights=False, but the configuration sets weighted_sample")
    memory, placement = reservation_for(memory), Settings.resolve(placement=placement).placement
    shards = {name: settings.shards(parts) for name, parts in settings.edge_files.items()}
    paths = [
        path
        for parts in [*settings.edge_files.values(), *set(map(tuple, settings.node_files.values()))]
        for path in parts
    ]

    with host_scratch():
        with progress_bar(flag(progress, "progress"), "reading", total_size(paths), "B") as advance:
            nodes = Nodes(settings, advance)
            edges = {
                name: read_lines(parts, shards[name], settings.symmetry, wanted, advance)
                for name, parts in settings.edge_files.items()
            }
        reverses = {name: reverse_of(name) for name in edges if settings.symmetry}
        for name, other in reverses.items():  # Where both ways have files, each relation has the lines of both.
            if other != name and name in edges and other in edges:
                src, dst, their_weights = edges.pop(other)
                edges[name] = joined([edges[name], Lines(dst, src, their_weights)])
        weighted = weights or settings.weighted or any(lines.weights is not None for lines in edges.values())
        graph = TypedGraph.from_edges(
            {name: lines[:2] for name, lines in edges.items()},
            reverse={name: reverses[name][1] for name in edges if reverses.get(name, name) != name},
            direction={name: "both" for name in edges if reverses.get(name) == name},
            nodes={name: nodes.ids(name) for name in settings.node_types},
            weights={name: lines.weights_or_ones() for name, lines in edges.items() if weighted},
            dedupe=dedupe,
            memory=memory,
            placement=placement,
        )
        edges.clear()
        tables: dict[bool, dict[str, SlotTable]] = {False: {}, True: {}}
        for kind in settings.node_files:
            for floats, slots in nodes.tables(kind, graph.keys(kind).numpy().view(np.uint64)):
                tables[floats][kind] = SlotTable(graph, slots, node_type=kind, placement=placement)
    return PGLBoxData(
        graph=graph,
        slots=tables[False],
        float_slots=tables[True],
        metapaths=settings.metapaths,
        steps=None if settings.walk_len is None else settings.walk_len - 1,
        walks_per_node=settings.walk_times,
        window=settings.win_size,
        negatives=settings.neg_num,
        exclude=settings.exclude,
        fanouts=settings.fanouts,
        weighted=settings.weighted,
        skipped=dict(nodes.skipped),
    )
