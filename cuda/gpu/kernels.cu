// One kernel for each operation. Every loop strides by the grid, so any grid size gives the same result.
#include "gpu/gather.cuh"
#include "gpu/scan.cuh"
#include "gpu/walk.cuh"
#include "ops/ops.h"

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

// A lane for each draw, and as many whole centres to a warp as fit.
__device__ inline void run(const DrawNarrow& op, Custom) {
  static_assert(kNarrowFanout <= kWarp);
  u32 centers = op.drawing(), per_warp = kWarp / op.fanout;
  u32 lane = threadIdx.x % kWarp, group = lane / op.fanout, j = lane % op.fanout;
  for (u64 base = thread() / kWarp * per_warp; base < centers; base += threads() / kWarp * per_warp) {
    u32 i = base + group;
    Row row = group < per_warp && i < centers ? op.row_of(i) : Row{0, 0, 0};
    u32 pick = op.propose(op.random_of(i), row, j);
    // Round p broadcasts pick p, which rounds 0..p-1 have made final.
    for (u32 p = 0; !op.replace && p + 1 < op.fanout; ++p)
      if (__shfl_sync(~0u, pick, lane - j + p) == pick && p < j) pick = op.top(row, j);
    if (j < op.edges_of(row.degree)) op.take(op.offsets[i] + j, i, row, pick);
  }
}

__device__ inline void run(const Emit& op, Custom) {
  op.with_writer([](const auto& writer) {
    run(writer, Map{});
    if (thread() == 0) writer.finish();
  });
}

// The blocks that ptxas must leave room for on a multiprocessor; 0 lets it choose. For these two kernels it would
// choose more, and spill.
template <class Op>
constexpr u32 kMinBlocks = std::is_same_v<Op, Node2vecWalk> || std::is_same_v<Op, ListInduced> ? 2 : 0;

}  // namespace edgepack::gpu

#define X(Type)                                                                                               \
  extern "C" __global__ void __launch_bounds__(edgepack::kThreads, edgepack::gpu::kMinBlocks<edgepack::Type>) \
      edgepack_##Type(const __grid_constant__ edgepack::Type op) {                                            \
    edgepack::gpu::run(op, edgepack::Type::Shape{});                                                          \
  }
EDGEPACK_OPS(X)
#undef X
