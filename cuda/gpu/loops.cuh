// The Map and Spread shapes. Every loop strides by the grid, so a grid of any size gives the same result.
#pragma once

#include "gpu/grid.h"
#include "ops/shapes.h"

namespace edgepack::gpu {

__device__ inline u64 thread() { return u64{blockIdx.x} * kThreads + threadIdx.x; }
__device__ inline u64 threads() { return u64{gridDim.x} * kThreads; }

template <class Op>
__device__ inline void run(const Op& op, Map) {
  for (u64 i = thread(), size = op.size(); i < size; i += threads()) op(i);
}

template <class Op>
__device__ inline void run(const Op& op, Spread) {
  auto prefix = op.prefix();
  for (u64 unit = thread(), size = op.size(); unit < size; unit += threads()) {
    u64 item = prefix.owner(unit, op.items());
    op(item, unit - prefix[item], unit);
  }
}

}  // namespace edgepack::gpu
