// The Lockstep shape: a lane for each walk. Rows lie far apart, so a warp gathers a few columns in shared memory and
// writes them transposed, adjacent lanes to adjacent cells. That also takes the keys off the chain of dependent loads.
#pragma once

#include "gpu/launch.h"

namespace edgepack::gpu {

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
        if (column && walker.length == column) {
          const Graph& graph = op.relation(column);
          Row row = graph.lists.row(walker.at);
          u32 entry = op.pick(graph, walker, row);
          if (entry != kNone) op.arrive(walker, graph.lists.neighbor(row, entry), op.may_restart(column));
        }
        tile[column - first][lane] = walker.at;
      }
      tile[kSpan][lane] = walker.length;
      __syncwarp();
      if (u32 column = first + lane % kSpan; column < end)
        for (u32 r = lane / kSpan; r < rows; r += kRowsAtOnce)
          op.write(base + r, column, tile[column - first][r], op.keys_of(lesser(column, tile[kSpan][r] - 1)));
      __syncwarp();
    }
    if (lane < rows) op.lengths.set(base + lane, walker.length);
  }
}

}  // namespace edgepack::gpu
