// The first two stages of a step, for centres whose batch is elsewhere, as on a machine that holds only some of a
// graph's rows. Given the centres' positions in that batch, it draws the very edges that the batch would.
#pragma once

#include "ops/operation.h"
#include "ops/times.h"
#include "sampling/counters.h"

namespace edgepack {

// The caller's vectors, which have an entry for each centre.
struct DetachedCenters {
  Ids indices, positions;
  Times times;  // It is empty unless the batch is temporal.
};

// Copies the caller's vectors into the arrays of a Frontier, in which each centre is a tree of its own.
struct ReadCenters {
  using Shape = Map;

  DetachedCenters given;
  u32 num_nodes;
  u32 *indices, *positions, *trees;
  Time* times;  // It is null unless the batch is temporal.
  u64* count;   // It must hold 0.

  EDGEPACK_HD u64 size() const { return given.indices.size; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i == 0) *count = size();
    indices[i] = given.indices[i] < num_nodes ? given.indices[i] : kNone;
    positions[i] = given.positions[i];
    trees[i] = i;
    if (times) times[i] = given.times[i];
  }
};
EDGEPACK_OPERATION(ReadCenters);

}  // namespace edgepack

#if !defined(__CUDACC__)

#include "sampling/plan.h"
#include "sampling/seeds.h"
#include "sampling/step.h"

namespace edgepack {

struct DetachedStep {
  Graph graph;
  u32 number;  // In the recipe.
  u64 max_picks, random_state;
  DetachedCenters centers;

  // Each of these results can hold `max_picks` edges.
  u32 *center_positions, *neighbors;
  u64* ids;  // It is null unless the relation has edge ids.
};

// Returns where on the device the number of edges will be, or null if a launch has failed.
inline const u64* draw_detached(Queue& queue, Arena& scratch, const Recipe& recipe, const DetachedStep& step) {
  const StepRecipe& wanted = recipe.steps[step.number];
  u64 size = step.centers.indices.size;
  BatchStatus* status = scratch.take<BatchStatus>(1);
  StepCounts* counts = scratch.take<StepCounts>(1);
  ReadCenters read{step.centers,
                   step.graph.keys.size,
                   scratch.take<u32>(size),
                   scratch.take<u32>(size),
                   scratch.take<u32>(size),
                   recipe.temporal ? scratch.take<Time>(size) : nullptr,
                   scratch.take<u64>(1)};
  queue.launch(InitBatch{{}, read.count, 1, status, {step.random_state, {}}}, 1);
  queue.launch(read, size);

  DeviceCount zero{&status->zero};
  EdgeDraw draw = edge_draw(recipe, wanted, {size, step.max_picks}, read.times, status, counts);
  draw.counting.graph = step.graph;
  draw.counting.centers = {read.indices, read.trees, read.positions, zero, {read.count}};
  choose_and_decode(queue, scratch, draw,
                    {{step.center_positions, step.ids, zero, {&counts->edges_end}, step.neighbors}, {}});
  return queue.status ? nullptr : &counts->edges_end;
}

}  // namespace edgepack

#endif
