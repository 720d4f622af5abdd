"""One step's edges without their positions, for centres whose batch is elsewhere. See cuda/sampling/detached.h."""

from libc.string cimport memset

from edgepack.backend._native cimport Arena, Graph, Ids, Queue, u32, u64
from edgepack.memory._array cimport Array, view
from edgepack.memory._call cimport Call
from edgepack.sampling._compiled cimport CompiledRecipe
from edgepack.sampling._native cimport Recipe, Times
from edgepack.sampling._seeds cimport stage_times
from edgepack.table._view cimport GraphView

import numpy as np

from edgepack._errors import InputError
from edgepack.sampling._fields import DrawnEdges
from edgepack.sampling._plan import check_items


cdef extern from "sampling/detached.h" namespace "edgepack" nogil:
    struct DetachedCenters:
        Ids indices, positions
        Times times

    struct DetachedStep:
        Graph graph
        u32 number
        u64 max_picks, random_state
        DetachedCenters centers
        u32* center_positions
        u32* neighbors
        u64* ids

    const u64* draw_detached(Queue& queue, Arena& scratch, const Recipe& recipe, const DetachedStep& step) except NULL


cdef Array new_vector(Call call, u64 size, dtype, str owner):
    return view(call.allocate(size * dtype.itemsize, owner), 0, (size,), dtype)


def draw_edges(
    Call call not None, GraphView table not None, CompiledRecipe compiled not None, u32 number, u64 random_state,
    indices, positions, times, str owner,
):
    """The edges that step `number` of the recipe gives these centres. Seed links are not excluded from them.

    In a temporal batch, `times` has the time of each centre's seed. An index that names no node has no edges.
    """
    cdef DetachedStep step
    cdef Queue nowhere
    cdef Arena measured, scratch
    recipe, options = compiled.recipe.steps[number], compiled.recipe.options
    memset(&step, 0, sizeof(step))
    step.graph, step.number, step.random_state = table.relations[recipe.relation], number, random_state
    step.centers.indices = call.stage(call.read(indices, "indices"))
    step.centers.positions = call.stage(call.read(positions, "positions"))
    size = step.centers.indices.size
    if step.centers.positions.size != size:
        raise InputError(f"positions has {step.centers.positions.size} entries, but there are {size} centres")
    if options.temporal:
        step.centers.times = stage_times(call, times, "times", size, "centres")
    check_items(size + size * recipe.fanout, sizeof(u32))
    step.max_picks = size * recipe.fanout

    arrays = [new_vector(call, step.max_picks, np.dtype(np.uint32), owner) for _ in range(2)]
    step.center_positions, step.neighbors = <u32*>(<Array>arrays[0]).address, <u32*>(<Array>arrays[1]).address
    if options.relations[recipe.relation].has_ids:
        arrays.append(new_vector(call, step.max_picks, np.dtype(np.int64), owner))
        step.ids = <u64*>(<Array>arrays[2]).address
    draw_detached(nowhere, measured, compiled.native, step)
    scratch = Arena(call.scratch(measured.nbytes()).address, call.backend.on_host)
    cdef const u64* total
    with nogil:
        total = draw_detached(call.queue, scratch, compiled.native, step)

    cdef u64 count = (<const u64*>call.fetch(<size_t>total, sizeof(u64)))[0]
    cdef Array array
    for array in arrays:
        array.shape = (count,)
        array.block.shrink(array.nbytes)
    return DrawnEdges(*arrays)
