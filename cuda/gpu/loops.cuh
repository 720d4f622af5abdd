// The Map and both Spread shapes. Every loop strides by the grid, so a grid of any size gives the same result.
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

// Calls body(item, j, unit) for this thread's units.
template <class Op, class Body>
__device__ inline void for_units(const Op& op, const Body& body) {
  auto prefix = op.prefix();
  for (u64 unit = thread(), size = op.size(); unit < size; unit += threads()) {
    u64 item = prefix.owner(unit, op.items());
    body(item, unit - prefix[item], unit);
  }
}

template <class Op>
__device__ inline void run(const Op& op, Spread) {
  for_units(op, op);
}

template <class Op>
__device__ inline void run(const Op& op, SpreadOverLists) {
  for_units(op, [&](u64 item, u32 j, u64 unit) { op(op.source().neighbor(op.rows[item], j), unit); });
}

}  // namespace edgepack::gpu
