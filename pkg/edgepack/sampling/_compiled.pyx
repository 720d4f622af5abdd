"""A recipe and a segment as the structs of cuda/sampling/plan.h, so that a batch reads no Python object to launch."""

cimport cython
from libcpp.vector cimport vector

from edgepack.backend._native cimport u64
from edgepack.sampling._native cimport Bounds, Method, RelationRecipe, StepRecipe, measure


cdef extern from "sampling/methods.h" namespace "edgepack":
    Method bind_method(const char* function, const vector[u64]& arguments) except +


@cython.final
cdef class CompiledRecipe:
    def __init__(self, recipe):
        cdef StepRecipe native
        cdef RelationRecipe described
        options, self.recipe = recipe.options, recipe
        self.native.num_nodes = options.num_nodes
        self.native.hops, self.native.index_bytes = options.hops, options.index_bytes
        self.native.revisit, self.native.disjoint = options.revisit, options.disjoint
        self.native.temporal, self.native.is_remote = options.temporal, recipe.is_remote
        for relation in options.relations:
            described.has_ids, described.first_id = relation.has_ids, relation.first_id
            described.has_times, described.time_kind = relation.has_times, relation.time_kind
            described.gives_times = options.edge_values and relation.has_times
            described.gives_weights = options.edge_values and relation.has_weights
            self.native.relations.push_back(described)

        last_steps = {step.neighbor_type: step for step in recipe.steps}
        for step in recipe.steps:
            native.hop, native.relation, native.fanout = step.hop, step.relation, step.fanout
            native.center_type, native.neighbor_type = step.center_type, step.neighbor_type
            native.exclusion, native.is_last_of_type = step.exclusion, last_steps[step.neighbor_type] is step
            native.method = bind_method(step.function.encode(), step.arguments)
            self.native.steps.push_back(native)


@cython.final
cdef class Plan:
    """A segment, with the bytes that it needs. Threads share it, and only `idle_sequences` changes."""

    def __init__(self, CompiledRecipe compiled not None, seeds, segment):
        self.compiled, self.seeds, self.segment, self.idle_sequences = compiled, seeds, segment, []
        self.native_seeds.by_type, self.native_seeds.links = seeds.by_type, seeds.links
        self.native_seeds.excluded_ids = seeds.excluded_ids
        self.native.first_step, self.native.is_fixed = segment.first_step, segment.is_fixed
        for centers, picks in segment.bounds:
            self.native.bounds.push_back(Bounds(centers, picks))
        self.native.counted_centers = segment.counted_centers
        self.native.nodes, self.native.edges = segment.nodes, segment.edges
        self.native.capacity.nodes, self.native.capacity.edges = segment.capacity.nodes, segment.capacity.edges
        self.native.capacity.map_entries = segment.capacity.map_entries

        self.finishes = self.native.counted_centers.empty()
        self.footprint = measure(compiled.native, self.native_seeds, self.native)
        self.workspace_bytes = self.footprint.counters_and_seeds + self.footprint.arrays + self.footprint.scratch
        self.result_bytes = self.footprint.result
