// Runs any operation in the loop that fits it best: one that was written for it, or else that of its shape.
#pragma once

#include "gpu/emit.cuh"
#include "gpu/gather.cuh"
#include "gpu/loops.cuh"
#include "gpu/propagate.cuh"
#include "gpu/scan.cuh"
#include "gpu/uniform.cuh"
#include "gpu/walk.cuh"
#include "operations.h"

namespace edgepack::gpu {

template <class Op>
__device__ inline void execute(const Op& op) {
  run(op, typename Op::Shape{});
}

}  // namespace edgepack::gpu
