// Runs an operation on the CPU.
#pragma once

#include "cpu/threads.h"
#include "ops/ops.h"

namespace edgepack::cpu {

// `arguments` points to the struct that `op` names, or to the base that holds all its members.
// Returns 0 when it is done, or -1 if `poll` had it abandoned.
int launch(Op op, const void* arguments, int threads, Poll poll) noexcept;

}  // namespace edgepack::cpu
