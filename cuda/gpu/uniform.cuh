// Narrow uniform draws: each draw has a lane, and a warp takes as many whole centres as fit.
#pragma once

#include "gpu/loops.cuh"
#include "sampling/methods/uniform.h"

namespace edgepack::gpu {

template <class Output>
__device__ inline void run(const DrawNarrow<Output>& op, Custom) {
  static_assert(kNarrowFanout <= kWarp);
  u32 centers = op.active_centers(), per_warp = kWarp / op.fanout;
  u32 lane = threadIdx.x % kWarp, group = lane / op.fanout, j = lane % op.fanout;
  for (u64 base = thread() / kWarp * per_warp; base < centers; base += threads() / kWarp * per_warp) {
    u32 center = base + group;
    // A lane without a centre draws nothing, but it must take part in the shuffles.
    UniformDraws draws{{}, 0, op.fanout, op.replace};
    if (group < per_warp && center < centers) draws = op.draws_of(center);
    u32 place = draws.propose(j);
    // Round p broadcasts draw p, which the rounds before it have made final.
    for (u32 p = 0; !op.replace && p + 1 < op.fanout; ++p)
      if (__shfl_sync(~0u, place, lane - j + p) == place && p < j) place = draws.top(j);
    if (j < draws.size()) op.out.take(op, op.offsets[center] + j, center, place);
  }
}

}  // namespace edgepack::gpu
