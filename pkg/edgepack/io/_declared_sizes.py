"""Formats that declare their size: DIMACS and PACE ``.gr``, Matrix Market and METIS."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from edgepack._errors import InputError
from edgepack.io._files import BadLine, Source
from edgepack.io._head import Head, Line
from edgepack.io._lines import COMMENT
from edgepack.io._request import Chunk, Declared, Format, Kind, Request
from edgepack.table._edges import MAX_NODES

_BANNER = re.compile(
    r"\s*%(?:%MatrixMarket|%?\s*MatrixMarket(?=\s+matrix\s+coordinate))(?:\s+matrix)?(.*)", re.IGNORECASE
)
_PROBLEM = re.compile(r"\s*p\s+([A-Za-z]+)\s+(\S+)\s+(\S+)\s*")
_PROBLEMS = "sp", "tw", "edge", "edges", "col"  # These mark a file as DIMACS, whatever its name.
_METIS = re.compile(r"\s*([0-9]+)\s+([0-9]+)(?:\s+([01]{1,3})(?:\s+([0-9]{1,6}))?)?\s*")
_SYMMETRIES = "general", "symmetric", "skew-symmetric", "hermitian"
_TITLES = "src", "dst", "weight"
# Nodes take memory though no edge names them, so a file may declare only so many for its size.
_FREE_NODES, _NODES_A_BYTE = 2**24, 16


@dataclass(frozen=True)
class Sizes:
    format: Format
    line: int
    sources: int
    targets: int
    edges: int
    symmetric: bool = False
    node_values: int = 0  # In METIS, this many numbers come before a node's neighbours.
    edge_weights: bool = False  # In METIS, a weight may follow each neighbour.

    def declared(self, source: Source, request: Request) -> Declared:
        nodes = range(1, max(self.sources, self.targets) + 1)
        check_nodes(nodes, f"{source.path}, line {self.line}", source, request)
        return Declared(nodes, self.symmetric, (range(1, self.sources + 1), range(1, self.targets + 1)))

    def enforce(self, chunks: Iterable[Chunk], path: str) -> Iterator[Chunk]:
        count = 0
        for chunk in chunks:
            if len(chunk) > (room := self.edges - count):
                cause = f"line {self.line} declares {self.edges} edges, and this is one more"
                raise InputError(f"{chunk.where(room)}: {cause}")
            self.check_ids(chunk)
            count += len(chunk)
            yield chunk
        if count < self.edges:
            raise InputError(f"{path}, line {self.line}: it declares {self.edges} edges, but the file has {count}")

    def check_ids(self, chunk: Chunk) -> None:
        chunk.check_ids(1, self.sources, self.targets, f"line {self.line} declares")


def declared_sizes(head: Head, request: Request) -> Sizes | None:
    """Returns None if the file is of none of these formats."""
    lines = [*head.comments, *head.rows]
    rows = [line for line in head.rows if not COMMENT.match(line.text)] if request.comments is False else head.rows
    if request.format is Format.METIS:
        return _metis_sizes(rows[0], request) if rows else None
    for number, text in lines:
        if rows and number >= rows[0].number:
            break
        if banner := _BANNER.match(text):
            return _matrix_market_sizes(Line(number, banner[1]), rows, request)
    return _dimacs_sizes(rows, named_gr=head.source.suffix == ".gr")


def check_nodes(nodes: range, where: str, source: Source, request: Request) -> None:
    """Refuses numbered nodes that a file declares, if they are too many or the caller wants names."""
    count = nodes.stop - nodes.start
    if count > MAX_NODES:
        raise InputError(f"{where}: it declares {count} nodes; a table holds at most {MAX_NODES}")
    if request.num_nodes is None and count > _FREE_NODES + _NODES_A_BYTE * (source.size or 0):
        cause = f"it declares {count} nodes, far more than a file of this size can name"
        raise InputError(f"{where}: {cause}; if that is right, say num_nodes={nodes.stop}")
    if request.kind not in (None, Kind.INTEGERS):
        raise InputError(f"{where}: the ids of this format are integers, not names")


def fixed_columns(request: Request, path: str, width: int | None = None) -> dict[str, int]:
    columns = request.positions(_TITLES, path, width)
    if (columns["src"], columns["dst"]) != (0, 1):
        raise InputError(f'{path}: this format fixes the columns src and dst; direction="in" reverses the edges')
    return columns


def _matrix_market_sizes(banner: Line, rows: list[Line], request: Request) -> Sizes:
    number, words = banner.number, banner.text.lower().split()
    if words[:1] == ["array"]:
        raise BadLine(number, "this is a dense Matrix Market array; a graph needs the coordinate format")
    if len(words) != 3 or words[0] != "coordinate" or words[2] not in _SYMMETRIES:
        raise BadLine(number, f"expected 'matrix coordinate', a type of value, and one of {', '.join(_SYMMETRIES)}")
    if "weights" in request.columns and (unfit := {"pattern", "complex", "skew-symmetric"} & set(words)):
        raise BadLine(number, f"a {min(unfit)} matrix has no values that can be weights")
    if not rows:
        raise BadLine(number, "no line of sizes follows")
    sizes = _sizes(Format.MATRIX_MARKET, rows[0].number, rows[0].text.split(), "rows, columns and entries")
    if words[2] != "general" and sizes.sources != sizes.targets:
        raise BadLine(sizes.line, f"a symmetric matrix must be square, not {sizes.sources} by {sizes.targets}")
    return replace(sizes, symmetric=words[2] != "general")


def _dimacs_sizes(rows: list[Line], *, named_gr: bool) -> Sizes | None:
    for number, text in rows:
        if re.match(r"\s*c(\s|$)", text) or (named_gr and text.startswith("c")):
            continue
        problem = _PROBLEM.fullmatch(text)
        if problem and (named_gr or (problem[1] in _PROBLEMS and problem[2].isdigit())):
            return _sizes(Format.DIMACS, number, [problem[2], problem[2], problem[3]], "nodes and edges")
        # A file that is named for the format, but has lost its top, must not pass for plain edges.
        if named_gr and re.match(rf"\s*([ae]\s+\d+\s+\d|p\s+({'|'.join(_PROBLEMS)})\b)", text):
            raise BadLine(number, f"expected a line such as 'p sp NODES EDGES', but found {text.strip()[:80]!r}")
        break
    return None


def _metis_sizes(first: Line, request: Request) -> Sizes:
    """The three flags say whether nodes have a size, whether they have weights, and whether edges have one."""
    if not (counts := _METIS.fullmatch(first.text)):
        raise BadLine(first.number, f"expected METIS's 'NODES EDGES [FLAGS [WEIGHTS]]', but found {first.text[:80]!r}")
    sizes = _sizes(Format.METIS, first.number, [counts[1], counts[1], counts[2]], "nodes and edges")
    has_size, has_weights, edge_weights = map(int, (counts[3] or "").zfill(3))
    for option, column in list(request.columns.items())[2:]:
        if not edge_weights or column not in (2, "weight"):
            value = "their weight is column 2" if edge_weights else "this line declares no weights for them"
            raise BadLine(first.number, f"the edges have no column {column!r}, for {option}; {value}")
    node_values = has_size + has_weights * max(int(counts[4] or 1), 1)
    return replace(sizes, symmetric=True, node_values=node_values, edge_weights=bool(edge_weights))


def _sizes(format: Format, number: int, words: list[str], what: str) -> Sizes:
    if len(words) != 3 or not all(re.fullmatch("[0-9]{1,400}", word) for word in words):
        raise BadLine(number, f"expected the counts of {what}")
    sources, targets, edges = map(int, words)
    return Sizes(format, number, sources, targets, edges)
