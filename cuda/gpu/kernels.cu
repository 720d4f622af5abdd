// Makes a kernel of each operation.
#include "gpu/grid.h"

namespace edgepack::gpu {
template <class Op>
__device__ inline void execute(const Op& op);
}

#define EDGEPACK_DEFINE_OPERATION(Op)                                          \
  extern "C" __global__ void __launch_bounds__(kThreads, MinBlocks<Op>::value) \
      edgepack_##Op(const __grid_constant__ Op op) {                           \
    gpu::execute(op);                                                          \
  }                                                                            \
  static_assert(true)

#include "gpu/execute.cuh"
