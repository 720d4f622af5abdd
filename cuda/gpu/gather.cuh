// A warp takes a tile of rows. Each lane finds one, and then the lanes stride over the tile's units as if it were
// one long row, so none idles at any width and no index is looked up twice.
#pragma once

#include "gpu/grid.h"
#include "ops/gather.h"

namespace edgepack::gpu {

constexpr u32 kInFlight = 4;  // Loads that a lane issues before its first store.

// Where one unit lies in a tile.
struct Place {
  u32 row, unit;
};

// `found` is the address of this lane's row, and `count` the number of rows. All lanes call it.
template <class Coder>
__device__ inline void gather_tile(const Gather& op, u64 found, u32 count, char* out, Place next, Place step) {
  using Stored = typename Coder::Stored;
#pragma unroll 1
  for (u32 done = 0; done < count * op.units; done += kInFlight * kWarp) {
    Stored stored[kInFlight];
    Place places[kInFlight];
#pragma unroll
    for (u32 k = 0; k < kInFlight; ++k) {
      auto source = reinterpret_cast<const char*>(__shfl_sync(~0u, found, next.row));
      stored[k] = next.row < count && source ? Coder::read(source, next.unit) : Stored{};
      places[k] = next;
      next.row += step.row, next.unit += step.unit;
      if (next.unit >= op.units) ++next.row, next.unit -= op.units;
    }
#pragma unroll
    for (u32 k = 0; k < kInFlight; ++k) {
      char* target = out + places[k].row * op.pitch + places[k].unit * op.step;
      if (places[k].row < count) *reinterpret_cast<typename Coder::Unit*>(target) = Coder::decode(stored[k]);
    }
  }
}

__device__ inline void run(const Gather& op, Custom) {
  u32 lane = threadIdx.x % kWarp, tile = op.tile(), units = op.units ? op.units : 1;
  u32 warp = blockIdx.x * (kThreads / kWarp) + threadIdx.x / kWarp, warps = gridDim.x * (kThreads / kWarp);
  for (u64 base = u64{warp} * tile; base < op.size(); base += u64{warps} * tile) {
    u32 count = lesser<u64>(tile, op.size() - base);
    u64 found = lane < count ? reinterpret_cast<u64>(op.source(base + lane)) : 0;
    // These are not hoisted out of the loop, because holding them across the lookup makes ptxas spill on sm_120.
    Place first{lane / units, lane % units}, step{kWarp / units, kWarp % units};
    char* out = op.out + static_cast<i64>(base) * op.pitch;
    op.with_codec([&](auto coder) { gather_tile<decltype(coder)>(op, found, count, out, first, step); });
  }
}

}  // namespace edgepack::gpu
