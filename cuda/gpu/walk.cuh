// The Lockstep shape: a lane for each walk. Rows lie far apart, so a warp gathers a few columns in shared memory and
// writes them transposed, adjacent lanes to adjacent cells. That also takes the keys off the chain of dependent loads.
#pragma once

#include "gpu/warp.cuh"
#include "walks/node2vec.h"

namespace edgepack::gpu {

// Takes a walk that has not ended to `column`. All lanes call it.
template <class Op>
__device__ inline void advance(const Op& op, u32 column, Walker& walker) {
  if (walker.length != column) return;
  const Graph& graph = op.relation(column);
  Row row = graph.lists.row(walker.at);
  u32 entry = op.pick(graph, walker, row);
  if (entry != kNone) op.arrive(walker, graph.lists.neighbor(row, entry), op.may_restart(column));
}

// A lane whose first attempts fail could be alone with a hub's row for longer than a display's watchdog allows.
// So the whole warp finishes each such step.
__device__ inline void advance(const Node2vecWalk& op, u32 column, Walker& walker) {
  const Lists& lists = op.graph.lists;
  bool decided = walker.length != column;
  u32 next = kNone;
  if (!decided) {
    Node2vecWalk::Step step = op.step_from(walker, lists.row(walker.at));
    u32 entry;
    decided = op.try_first(step, entry);
    if (entry != kNone) next = lists.neighbor(step.row, entry);
  }
  for (u32 waiting = __ballot_sync(~0u, !decided); waiting; waiting &= waiting - 1) {
    u32 lane = trailing_zeros(waiting), at = __shfl_sync(~0u, walker.at, lane);
    Walker theirs{
        {__shfl_sync(~0u, walker.random.state, lane)}, kNone, __shfl_sync(~0u, walker.previous, lane), at, column};
    Node2vecWalk::Step step = op.step_from(theirs, lists.row(at));
    u32 entry = op.decide(step, Warp{});
    if (lane == Warp::member()) next = lists.neighbor(step.row, entry);
  }
  if (next != kNone) op.arrive(walker, next, op.may_restart(column));
}

template <class Op>
__device__ inline void run(const Op& op, Lockstep) {
  constexpr u32 kSpan = 8, kRowsAtOnce = kWarp / kSpan;
  // A line for each column and one for the lengths, padded so that neither direction has bank conflicts.
  __shared__ u32 tiles[kThreads / kWarp][kSpan + 1][kWarp + kRowsAtOnce];
  auto& tile = tiles[threadIdx.x / kWarp];
  u32 lane = threadIdx.x % kWarp;
  for (u64 base = u64{blockIdx.x} * kThreads + threadIdx.x - lane; base < op.size();
       base += u64{gridDim.x} * kThreads) {
    u32 rows = lesser<u64>(op.size() - base, kWarp);
    Walker walker = lane < rows ? op.start(base + lane) : Walker{};
    for (u32 first = 0; first < op.columns; first += kSpan) {
      u32 end = lesser(first + kSpan, op.columns);
      for (u32 column = first; column < end; ++column) {
        if (column) advance(op, column, walker);
        tile[column - first][lane] = walker.at;
      }
      tile[kSpan][lane] = walker.length;
      __syncwarp();
      if (u32 column = first + lane % kSpan; column < end)
#pragma unroll 1  // Unrolled, this loop makes the uniform walk spill on sm_120.
        for (u32 r = lane / kSpan; r < rows; r += kRowsAtOnce)
          op.write(base + r, column, tile[column - first][r], op.keys_of(lesser(column, tile[kSpan][r] - 1)));
      __syncwarp();
    }
    if (lane < rows) op.lengths.set(base + lane, walker.length);
  }
}

}  // namespace edgepack::gpu
