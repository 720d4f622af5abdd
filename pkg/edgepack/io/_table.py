"""One table of edges, as a caller names it: its parts, how to read them, and its chunks."""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from edgepack._arguments import flag
from edgepack._arrow import import_arrow
from edgepack._errors import InputError, system_errors, warn
from edgepack._forks import forks_delayed
from edgepack._progress import progress_bar
from edgepack.io._datasets import find_edges
from edgepack.io._files import file_name, parts_of, total_size
from edgepack.io._request import Chunk, Declared, DefaultColumn, Frame, make_request
from edgepack.table._frames import is_frame
from edgepack.table.saving._container import is_saved_table

SRC, DST = DefaultColumn(0), DefaultColumn(1)
_COLUMNS = {"src": SRC, "dst": DST, "weights": None, "times": None, "relation": None}
_DIALECT = "format", "header", "delimiter", "comments", "time_format"
READING_OPTIONS = *_COLUMNS, *_DIALECT, "names"


class EdgeTable:
    """``options`` may have those of READING_OPTIONS. On a typed graph, ``ends`` are the node types of src and dst.

    Attributes
    ----------
    name : str
        For errors.
    published_nodes : int or None
        The number of nodes that a dataset's folder gives.
    """

    def __init__(self, source: object, options: Mapping[str, Any], ends: tuple[str, str] | None = None) -> None:
        names, named_ends = options.get("names"), None
        if ends is not None:
            named_ends = {
                end: _are_names(names, node_type) for end, node_type in zip(("src", "dst"), ends, strict=True)
            }
            said = set(named_ends.values())
            names = True if True in said else False if said == {False} else None
        columns = {option: options.get(option, default) for option, default in _COLUMNS.items()}
        self.request = make_request(columns, names=names, **{option: options.get(option) for option in _DIALECT})
        self.request.named_ends, self.request.two_sides = named_ends, ends is not None and ends[0] != ends[1]
        self.published_nodes: int | None = None
        self._parts: list[str | Frame] = []
        self.name = self._find_list(source) if isinstance(source, list | tuple) else self._find(source, "path")

    @contextmanager
    def reading(self, progress: object) -> Iterator[Iterator[Chunk]]:
        """The first chunk has been read, so the request knows what the ids are, and what the table declares."""
        # These import Arrow, which a program that only samples should not wait for.
        import_arrow()
        with forks_delayed, system_errors("import the readers"):
            from edgepack.io._parts import read_parts

        size = total_size([part for part in self._parts if isinstance(part, str)])
        with (
            progress_bar(flag(progress, "progress"), "reading", size, "B") as advance,
            closing(read_parts(self._parts, self.request, advance)) as reader,
        ):
            yield itertools.chain(list(itertools.islice(reader, 1)), reader)
        if self.request.doubt:
            warn(self.request.doubt)

    def declared_nodes(self) -> dict[str, range]:
        """The nodes that the table says exist, by end. It must be being read."""
        declared = self.request.declared or Declared()
        if self.request.two_sides and declared.sides:
            return dict(zip(("src", "dst"), declared.sides, strict=True))
        return {"src": declared.nodes or range(self.published_nodes or 0)}

    def _find_list(self, sources: list[object] | tuple[object, ...]) -> str:
        if not sources:
            raise InputError("path is an empty list, so there is nothing to read")
        first, *others = [self._find(source, f"path[{at}]") for at, source in enumerate(sources)]
        files = [os.path.realpath(part) for part in self._parts if isinstance(part, str)]
        if len(set(files)) < len(files):
            twice = next(file for file in files if files.count(file) > 1)
            raise InputError(f"path names {twice} twice, so its rows would be read twice")
        return f"{first} and the other parts" if others else first

    def _find(self, source: object, argument: str) -> str:
        if is_frame(source):
            self._parts.append(Frame(name := f"the {type(source).__name__}{argument.removeprefix('path')}", source))
            return name
        if not isinstance(source, str | os.PathLike):
            kinds = "a DataFrame or a table of Arrow"
            raise InputError(f"{argument} must be the name of a file, {kinds}, not {source!r:.200}")
        if is_saved_table(path := file_name(source, argument)):
            raise InputError(f"{path} is a saved table, which ep.load reads")
        path, published = find_edges(path)
        if published is not None:
            self.published_nodes = max(published, self.published_nodes or 0)
        self._parts += parts_of(path)
        return path


def _are_names(names: object, node_type: str) -> bool | None:
    said = names.get(node_type) if isinstance(names, Mapping) else names
    return None if said is None else flag(said, "names")
