"""Text formats that declare their size: DIMACS and PACE ``.gr``, and Matrix Market."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from edgepack._errors import InputError
from edgepack.io._fields import BLANK, COMMENT, SPACES, Layout
from edgepack.io._files import BadLine, Source
from edgepack.io._request import Chunk, Declared, Kind, Request
from edgepack.table._edges import MAX_NODES

_BANNER = re.compile(
    r"\s*%(?:%MatrixMarket|%?\s*MatrixMarket(?=\s+matrix\s+coordinate))(?:\s+matrix)?(.*)", re.IGNORECASE
)
_PROBLEM = re.compile(r"\s*p\s+([A-Za-z]+)\s+(\S+)\s+(\S+)\s*")
_PROBLEMS = "sp", "tw", "edge", "edges", "col"  # Known by these alone, whatever the file's name.
_SYMMETRIES = "general", "symmetric", "skew-symmetric", "hermitian"
_TITLES = "src", "dst", "weight"
# Nodes take memory though no edge names them, so a file may declare only so many for its size.
_FREE_NODES, _NODES_A_BYTE = 2**24, 16


@dataclass(frozen=True)
class Sizes:
    line: int
    sources: int
    targets: int
    edges: int

    def enforce(self, chunks: Iterable[Chunk], path: str) -> Iterator[Chunk]:
        count = 0
        for chunk in chunks:
            self._check(chunk, self.edges - count)
            count += len(chunk)
            yield chunk
        if count < self.edges:
            raise InputError(f"{path}, line {self.line}: it declares {self.edges} edges, but the file has {count}")

    def _check(self, chunk: Chunk, room: int) -> None:
        if len(chunk) > room:
            raise InputError(f"{chunk.where(room)}: line {self.line} declares {self.edges} edges, and this is one more")
        chunk.check_ids(1, self.sources, self.targets, f"line {self.line} declares")


def sized_layout(lines: Iterator[tuple[int, str]], source: Source, request: Request) -> tuple[Layout, Sizes] | None:
    """None if the file is of neither format."""
    for number, line in lines:
        if banner := _BANNER.match(line):
            symmetric = _is_symmetric(number, banner[1].lower().split(), request)
            for at, size in lines:
                if not BLANK.match(size) and not COMMENT.match(size):
                    sizes = _sizes(at, size.split(), "rows, columns and entries")
                    if symmetric and sizes.sources != sizes.targets:
                        raise BadLine(at, f"a symmetric matrix must be square, not {sizes.sources} by {sizes.targets}")
                    return _layout(sizes, symmetric, False, source, request), sizes
            raise BadLine(number, "no line of sizes follows")
        if BLANK.match(line) or COMMENT.match(line) or re.match(r"\s*c(\s|$)", line):
            continue
        if source.suffix == ".gr" and line.startswith("c"):
            continue
        problem = _PROBLEM.fullmatch(line)
        if not problem or not (source.suffix == ".gr" or (problem[1] in _PROBLEMS and problem[2].isdigit())):
            _check_unsized(number, line, source, request)
            return None
        sizes = _sizes(number, [problem[2], problem[2], problem[3]], "nodes and edges")
        return _layout(sizes, False, True, source, request), sizes
    return None


def _check_unsized(number: int, line: str, source: Source, request: Request) -> None:
    """A file that is named for one of these formats, but has lost its top, must not pass for plain edges."""
    words = line.split()
    if source.suffix == ".mtx" and request.header is None and len(words) == 3 and all(map(str.isdigit, words)):
        cause = "these seem to be a matrix's sizes, but no %%MatrixMarket line is above them"
        raise BadLine(number, f"{cause}; say header=True to skip them, or header=False if they are an edge")
    if source.suffix == ".gr" and re.match(rf"\s*([ae]\s+\d+\s+\d|p\s+({'|'.join(_PROBLEMS)})\b)", line):
        raise BadLine(number, f"expected a line such as 'p sp NODES EDGES', but found {line.strip()[:80]!r}")


def _is_symmetric(number: int, words: list[str], request: Request) -> bool:
    if words[:1] == ["array"]:
        raise BadLine(number, "this is a dense Matrix Market array; a graph needs the coordinate format")
    if len(words) != 3 or words[0] != "coordinate" or words[2] not in _SYMMETRIES:
        raise BadLine(number, f"expected 'matrix coordinate', a type of value, and one of {', '.join(_SYMMETRIES)}")
    if "weights" in request.columns and (unfit := {"pattern", "complex", "skew-symmetric"} & set(words)):
        raise BadLine(number, f"a {min(unfit)} matrix has no values that can be weights")
    return words[2] != "general"


def _sizes(number: int, words: list[str], what: str) -> Sizes:
    if len(words) != 3 or not all(re.fullmatch("[0-9]{1,400}", word) for word in words):
        raise BadLine(number, f"expected the counts of {what}")
    return Sizes(number, *map(int, words))


def _layout(sizes: Sizes, symmetric: bool, dimacs: bool, source: Source, request: Request) -> Layout:
    nodes = max(sizes.sources, sizes.targets)
    if nodes > MAX_NODES:
        raise BadLine(sizes.line, f"it declares {nodes} nodes; a table holds at most {MAX_NODES}")
    if request.num_nodes is None and nodes > _FREE_NODES + _NODES_A_BYTE * (source.size or 0):
        cause = f"it declares {nodes} nodes, far more than a file of this size can name"
        raise BadLine(sizes.line, f"{cause}; if that is right, say num_nodes={nodes + 1}")
    if request.kind not in (None, Kind.INTEGERS):
        raise BadLine(sizes.line, "the ids of this format are integers, not names")
    columns = request.positions(_TITLES, source.path)
    if (columns["src"], columns["dst"]) != (0, 1):
        raise BadLine(sizes.line, "this format fixes the columns src and dst; direction='in' reverses the edges")
    request.kind = Kind.INTEGERS
    request.declare(Declared(nodes, symmetric), source.path)
    return Layout(sizes.line + 1, SPACES, columns, dimacs=dimacs)
