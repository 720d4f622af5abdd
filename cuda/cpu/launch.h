// Runs an operation on the CPU, to its end.
#pragma once

#include "ops/ops.h"

namespace edgepack::cpu {

// `arguments` points to the struct that `op` names, or to the base that holds all its members.
void launch(Op op, const void* arguments, int threads) noexcept;

}  // namespace edgepack::cpu
