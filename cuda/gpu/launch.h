// What the host needs to know to launch a kernel.
#pragma once

#include <utility>

#include "gpu/grid.h"
#include "ops/ops.h"

namespace edgepack {

struct Kernel {
  const char* name;
  u32 items_per_block, argument_bytes;
};

template <class Op>
constexpr u32 items_per_block() {
  if constexpr (std::is_same_v<typename Op::Shape, Scan>)
    return decltype(std::declval<Op>().prefix())::kTile;
  else
    return kThreads;
}

inline constexpr Kernel kKernels[] = {
#define X(Type) {"edgepack_" #Type, items_per_block<Type>(), sizeof(Type)},
    EDGEPACK_OPS(X)
#undef X
};

constexpr u32 kKernelCount = sizeof kKernels / sizeof *kKernels;

}  // namespace edgepack
