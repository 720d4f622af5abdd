// The shape of a block, which is the same for every kernel.
#pragma once

#include "target.h"

namespace edgepack {

constexpr u32 kThreads = 256;
constexpr u32 kWarp = 32;

}  // namespace edgepack
