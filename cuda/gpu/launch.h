// What the host needs to know to launch a kernel.
#pragma once

#include <type_traits>

#include "ops/ops.h"

namespace edgepack {

constexpr u32 kThreads = 256;
constexpr u32 kWarp = 32;

struct Kernel {
  const char* name;
  u32 items_per_block;
};

inline constexpr Kernel kKernels[] = {
#define X(Type) {"edgepack_" #Type, std::is_same_v<Type::Shape, Scan> ? kTile : kThreads},
    EDGEPACK_OPS(X)
#undef X
};

constexpr u32 kKernelCount = sizeof kKernels / sizeof *kKernels;

}  // namespace edgepack
