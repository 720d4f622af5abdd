// The owner's side of a step on a partitioned graph: the first two stages, for centres whose batch is on another rank.
// Given their positions in that batch and its random seed, it draws the very edges that the whole table would.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "partition/messages.h"
#include "sampling/counters.h"

namespace edgepack {

// Copies requests into the arrays of a Frontier, in which each centre is a tree of its own.
struct ReadCenters {
  using Shape = Map;

  const u32* requests;
  u64 count;
  u32 *indices, *positions;
  u32* trees;   // These two are null unless the batch is temporal.
  Time* times;  // By tree.
  u64* end;     // It must hold 0.

  EDGEPACK_HD u64 size() const { return count; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i == 0) *end = count;
    const u32* request = requests + i * center_words(times);
    indices[i] = request[kCenterIndex], positions[i] = request[kCenterPosition];
    if (times) trees[i] = i, times[i] = {u64{request[kTimeHigh]} << 32 | request[kTimeLow], request[kTimeKind]};
  }
};
EDGEPACK_OPERATION(ReadCenters);

// A draw's results, in arrays that are as long as its bound. Those that the reply lacks are null.
struct DrawnEdges {
  Prefix<u64> offsets;  // The number of each centre's first edge.
  u32* neighbors;
  u64 *ids, *times;
  double* weights;
};

struct WriteReply {
  using Shape = Map;

  DrawnEdges drawn;
  Reply reply;

  EDGEPACK_HD u64 size() const { return reply.centers > reply.edges ? reply.centers : reply.edges; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i < reply.centers) reply.ends[i] = i + 1 < reply.centers ? drawn.offsets[i + 1] : reply.edges;
    if (i >= reply.edges) return;
    reply.neighbors[i] = drawn.neighbors[i];
    if (drawn.ids) reply.set_id(i, drawn.ids[i]);
    if (drawn.times) reply.times[i] = drawn.times[i];
    if (drawn.weights) reply.weights[i] = drawn.weights[i];
  }
};
EDGEPACK_OPERATION(WriteReply);

}  // namespace edgepack

#if !defined(__CUDACC__)

#include "sampling/batch.h"

namespace edgepack {

// One step for the centres that one rank has sent.
struct RequestedDraw {
  u32 step;  // Its number in the recipe.
  u64 random_state;
  const u32* requests;
  Bounds bounds;  // Its `centers` is exact.
  ReplyColumns columns;
  DrawnEdges drawn;
};

// All that a rank draws in one hop. The draws take turns in one scratch, and none waits for the host.
class HopServer {
 public:
  std::vector<RequestedDraw> draws;
  StepCounts* counts;  // One for each draw.

  // Takes what must last until the replies have been written, and then launches the draws in the rest of the arena.
  // With `only_counts`, each draw's picks are counted but not made.
  int launch(Queue& queue, Arena& arena, const Recipe& recipe, Relations stored, bool only_counts) {
    status_ = arena.take<BatchStatus>(1);
    counts = arena.take<StepCounts>(draws.size());
    for (RequestedDraw& draw : draws) {
      auto [centers, picks] = draw.bounds;
      draw.drawn = {arena.take_prefix<u64>(centers, &status_->ticket), arena.take<u32>(picks),
                    draw.columns.id_bytes ? arena.take<u64>(picks) : nullptr,
                    draw.columns.has_times ? arena.take<u64>(picks) : nullptr,
                    draw.columns.has_weights ? arena.take<double>(picks) : nullptr};
    }
    for (u64 number = 0, mark = arena.mark(); number < draws.size(); ++number) {
      arena.rewind(mark);
      launch_one(queue, arena, recipe, stored, number, only_counts);
    }
    return queue.status;
  }

 private:
  void launch_one(Queue& queue, Arena& scratch, const Recipe& recipe, Relations stored, u64 number, bool only_counts) {
    const RequestedDraw& requested = draws[number];
    const StepRecipe& step = recipe.steps[requested.step];
    const DrawnEdges& drawn = requested.drawn;
    auto [centers, picks] = requested.bounds;
    ReadCenters read{requested.requests,
                     centers,
                     scratch.take<u32>(centers),
                     scratch.take<u32>(centers),
                     recipe.temporal ? scratch.take<u32>(centers) : nullptr,
                     recipe.temporal ? scratch.take<Time>(centers) : nullptr,
                     scratch.take<u64>(1)};
    queue.launch(InitBatch{{}, read.end, 1, status_, {requested.random_state, {}}}, 1);
    queue.launch(read, centers);

    DeviceCount zero{&status_->zero};
    EdgeDraw draw = edge_draw(recipe, step, requested.bounds, read.times, status_, counts + number);
    draw.counting.graph = stored.graphs[step.relation];
    draw.counting.centers = {read.indices, read.trees, read.positions, zero, {read.end}};
    draw.counting.offsets = drawn.offsets;
    draw.values = {stored.weights[step.relation], recipe.relations[step.relation].time_kind, drawn.times,
                   drawn.weights};
    if (only_counts) return void(choose_edges(queue, scratch, draw, nullptr));
    DecodedEdges edges{scratch.take<u32>(picks), drawn.ids, zero, {&counts[number].edges_end}, drawn.neighbors};
    choose_and_decode(queue, scratch, draw, {edges, {}});
  }

  BatchStatus* status_;
};

}  // namespace edgepack

#endif
