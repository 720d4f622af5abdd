// A warp as a team, which ops/team.h describes.
#pragma once

#include "gpu/grid.h"
#include "ops/team.h"

namespace edgepack::gpu {

struct Warp {
  static constexpr u32 kSize = kWarp;

  static __device__ u32 member() { return threadIdx.x % kWarp; }

  static __device__ bool interrupted(u64) { return false; }

  static __device__ u32 first(u32 value) {
    u32 lanes = __ballot_sync(~0u, value != kNone);
    return lanes ? __shfl_sync(~0u, value, trailing_zeros(lanes)) : kNone;
  }

  template <class T>
  static __device__ T running_sum(T sum) {
    for (u32 distance = 1; distance < kWarp; distance *= 2) {
      T earlier = __shfl_up_sync(~0u, sum, distance);
      if (member() >= distance) sum += earlier;
    }
    return sum;
  }

  static __device__ Sums add(u64 value) {
    u64 running = running_sum(value);
    return {running, __shfl_sync(~0u, running, kWarp - 1)};
  }
};

}  // namespace edgepack::gpu
