"""Checks the arguments of ``propagate``, and decides where it runs."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from edgepack._arguments import choice, flag
from edgepack._errors import InputError, system_errors
from edgepack.memory._kept import BlockCache
from edgepack.memory._reservation import pool_near, pool_on
from edgepack.memory.allocator._heap import Block
from edgepack.memory.arrays._call import Call
from edgepack.memory.budget._pool import Pool
from edgepack.memory.storage._storage import Storage
from edgepack.table import _propagate_ops
from edgepack.table._edge_reader import check_readable_weights, row_range
from edgepack.table._format import RowsHeader
from edgepack.table._image import GraphImage
from edgepack.table._matrix import Matrix
from edgepack.table._schema import Schema

_MAX_WIDTH = 2**31


class StoredMatrix(ABC):
    """What a FeatureTable is to ``propagate``, which is defined before it."""

    @abstractmethod
    def _stored_matrix(self) -> tuple[Schema, RowsHeader, Storage]:
        """The schema of its graph, its own header and its bytes."""


class Reduction(NamedTuple):
    reduce: str
    normalize: str | None
    weighted: bool


def check_reduction(schema: Schema, relation: int, reduce: str, normalize: str | None, weighted: bool) -> Reduction:
    choice(reduce, "reduce", ("sum", "mean", "max"))
    if normalize is not None:
        choice(normalize, "normalize, unless None,", ("symmetric",))
    stored = schema.relations[relation]
    if flag(weighted, "weighted"):
        if not stored.weights:
            where = f"edge type {stored.name!r}" if schema.typed else "the table"
            raise InputError(f"weighted=True needs weights, and {where} was built without weights=")
        check_readable_weights(stored)
    return Reduction(reduce, normalize, bool(weighted))


class Propagator:
    """It belongs to one graph, and keeps the totals by which that is normalised for callers who take it in ranges."""

    def __init__(self, schema: Schema, image: GraphImage) -> None:
        self._schema, self._image, self._owner = schema, image, image.storage.owner
        self._scales = BlockCache(image.storage.memory)

    def run(
        self, x: object, relation: int, how: Reduction, start: int, stop: int | None, out: object, stream: object
    ) -> Any:
        stored, storage = self._schema.relations[relation], self._image.storage
        rows = row_range(self._image, relation, start, stop)
        header, table = self._table_of(x, stored.targets) if isinstance(x, StoredMatrix) else (None, None)
        pool = pool_near(storage.memory, x if out is None and table is None else out)
        read = [(storage, pool)] if table is None else [(storage, pool), (table, _pool_beside(table, pool))]
        # No local may name the regions, or a traceback would keep them mapped.
        with Call(pool, [each.region(own) for each, own in read], f"{self._owner} propagation", stream) as call:
            with system_errors("read x"):
                matrix = _propagate_ops.read_matrix(call, x) if header is None else _rows_of(header, *read[1])
            self._check(matrix, stored.targets)
            is_whole = len(rows) == self._schema.node_types[stored.rows].size
            scales = self._neighbor_scales(pool, relation, how.weighted, is_whole, stream) if how.normalize else None
            view = self._image.views[pool]
            return _propagate_ops.propagate(call, view, relation, rows, matrix, how.reduce, how.weighted, scales, out)

    def _table_of(self, x: StoredMatrix, node_type: int) -> tuple[RowsHeader, Storage]:
        schema, header, storage = x._stored_matrix()
        if schema != self._schema:
            raise InputError("x is a FeatureTable of another graph; give its rows as a matrix in index order")
        if header.edges or header.number != node_type:
            has = "edges" if header.edges else f"nodes of type {schema.node_types[header.number].name!r}"
            raise InputError(f"x has the rows of {has}, but the lists name {self._nodes(node_type)}")
        return header, storage

    def _check(self, x: Matrix, node_type: int) -> None:
        if x.shape[0] != self._schema.node_types[node_type].size:
            raise InputError(f"x has {x.shape[0]} rows, but the lists name {self._nodes(node_type)}")
        if "complex" in x.kind:
            raise InputError(f"x must hold real numbers, not {x.kind}")
        if x.width > _MAX_WIDTH:
            raise InputError(f"a row of x must have at most {_MAX_WIDTH} values, not {x.width}")

    def _nodes(self, node_type: int) -> str:
        nodes = self._schema.node_types[node_type]
        return f"the {nodes.size} nodes" + f" of type {nodes.name!r}" * self._schema.typed

    def _neighbor_scales(self, pool: Pool, relation: int, weighted: bool, is_whole: bool, stream: object) -> Block:
        """They take a pass over the whole relation. A call that makes such a pass anyway does not keep them."""
        if (scales := self._scales.blocks.get(key := (pool, relation, weighted))) is None:
            call, view = self._image.open(pool, f"{self._owner} propagation", stream)
            with call:
                scales = _propagate_ops.neighbor_scales(call, view, relation, weighted, f"{self._owner} normalization")
            if not is_whole:
                self._scales.blocks[key] = scales
        return scales


def _pool_beside(table: Storage, pool: Pool) -> Pool:
    """The table may have a reservation of its own."""
    if pool.backend.name not in table.memory.devices:
        raise InputError(f"x is on {', '.join(table.memory.devices)}, but the graph is read on {pool.backend.name}")
    return pool_on(table.memory, pool.backend.name)


def _rows_of(header: RowsHeader, table: Storage, pool: Pool) -> Matrix:
    at = {section: table.address(pool, offset) for section, offset in header.offsets.items()}
    kind = {None: header.dtype, "int8": "scaled int8"}.get(header.storage) or str(header.storage)
    shape = header.rows, *header.shape
    matrix = Matrix(at["values"], shape, kind, header.stride, 1, at.get("order", 0))
    return matrix if header.storage == "int8" else matrix._replace(step=header.stride // max(matrix.width, 1))
