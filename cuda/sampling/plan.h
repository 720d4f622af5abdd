// What Python has decided about a batch. The classes of the same names in sampling/_recipe.py and sampling/_plan.py say
// what each field means. Only the host reads these.
#pragma once

#include <vector>

#include "sampling/step.h"

namespace edgepack {

struct RelationRecipe {
  bool has_ids, has_times, gives_times, gives_weights;
  u32 time_kind;
  u64 first_id;
};

struct StepRecipe {
  u32 hop, relation, center_type, neighbor_type, fanout, exclusion;
  bool is_last_of_type;
  Method method;
};

struct Recipe {
  std::vector<u64> num_nodes;
  std::vector<RelationRecipe> relations;
  std::vector<StepRecipe> steps;
  u32 hops, index_bytes;
  bool revisit, disjoint, temporal, is_remote;
};

struct SeedCounts {
  std::vector<u64> by_type;
  u64 links;
  u64 excluded_ids;
};

struct Capacity {
  std::vector<u64> nodes, map_entries, edges;
};

struct Segment {
  u32 first_step;
  std::vector<Bounds> bounds;
  std::vector<u64> counted_centers;
  std::vector<u64> nodes, edges;
  Capacity capacity;
  bool is_fixed;
};

// The arguments of a step's first two stages, for a relation that has no edges yet and no limit. The caller adds the
// graph and the centres.
inline EdgeDraw edge_draw(const Recipe& recipe, const StepRecipe& step, Bounds bounds, const Time* seed_times,
                          BatchStatus* status, StepCounts* counts) {
  Counting counting{};
  const RelationRecipe& relation = recipe.relations[step.relation];
  counting.time = {relation.has_times ? seed_times : nullptr, relation.time_kind};
  counting.fanout = step.fanout;
  counting.random_stream = u64{step.relation} << 32 | step.hop;
  counting.neighbor_stream = u64{1} << 63 | u64{step.neighbor_type} << 32 | step.hop;
  counting.status = status;
  counting.counts = counts;
  counting.first_edge = {&status->zero};
  counting.edge_limit.capacity = kNoLimit;
  return {counting, step.method, bounds, {}, {}, false, {}};
}

}  // namespace edgepack
