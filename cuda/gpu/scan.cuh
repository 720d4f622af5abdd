// The Scan shape in one launch: blocks scan tiles, and the last block to finish scans the tiles' sums.
#pragma once

#include "gpu/warp.cuh"
#include "ops/prefix.h"
#include "ops/shapes.h"

namespace edgepack::gpu {

// The sum of `x` over the block's earlier threads. All threads call it.
template <class T>
__device__ inline T block_scan(T x, T& total) {
  __shared__ T warps[kThreads / kWarp];
  u32 lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  T sum = Warp::running_sum(x);
  __syncthreads();  // The previous call has finished reading `warps`.
  if (lane == kWarp - 1) warps[warp] = sum;
  __syncthreads();
  total = 0;
  for (u32 w = 0; w < kThreads / kWarp; ++w) {
    if (w < warp) sum += warps[w];
    total += warps[w];
  }
  return sum - x;
}

template <class Op>
__device__ inline void run(const Op& op, Scan) {
  auto prefix = op.prefix();
  constexpr u32 kTile = decltype(prefix)::kTile, kItems = kTile / kThreads;
  using T = typename decltype(prefix)::Sum;
  u64 size = op.size(), tiles = (size + kTile - 1) / kTile;
  T total;
  for (u64 tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    u64 i = tile * kTile + threadIdx.x * kItems;
    T values[kItems], sum = 0;
#pragma unroll  // Otherwise a large body would put `values` into local memory.
    for (u32 j = 0; j < kItems; ++j) sum += values[j] = i + j < size ? op(i + j) : 0;
    sum = block_scan(sum, total);
    for (u32 j = 0; j < kItems; sum += values[j++])
      if (i + j < size) prefix.within[i + j] = sum;
    if (threadIdx.x == 0) prefix.tiles[tile] = total;
  }

  __shared__ bool last;
  if (threadIdx.x == 0) {
    __threadfence();  // This publishes the thread's tile sums before it takes its ticket.
    last = atomicAdd(prefix.ticket, 1u) - kIdleTicket == gridDim.x - 1;
    __threadfence();  // This orders the other blocks' tickets before the reads of their sums.
  }
  __syncthreads();
  if (!last) return;

  T carry = 0;
  for (u64 base = 0; base < tiles; base += kThreads, carry += total) {
    u64 tile = base + threadIdx.x;
    T sum = block_scan<T>(tile < tiles ? __ldcg(prefix.tiles + tile) : 0, total);
    if (tile < tiles) prefix.tiles[tile] = carry + sum;
  }
  if (threadIdx.x == 0) {
    *prefix.ticket = kIdleTicket;
    op.finish(carry);
  }
}

}  // namespace edgepack::gpu
