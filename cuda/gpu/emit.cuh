// Emit is a Map over a body that depends on the caller's type of index.
#pragma once

#include "gpu/loops.cuh"
#include "sampling/emit.h"

namespace edgepack::gpu {

__device__ inline void run(const Emit& op, Custom) {
  op.with_writer([](const auto& writer) {
    run(writer, Map{});
    if (thread() == 0) writer.finish();
  });
}

}  // namespace edgepack::gpu
