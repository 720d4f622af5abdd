// One true negative may take a thousand searches. Its tasks are therefore small, so that a few negatives still spread
// over the threads, and an interrupt does not wait for long.
#pragma once

#include "cpu/loops.h"
#include "sampling/negatives.h"

namespace edgepack::cpu {

constexpr u64 kTrueNegativeGrain = 256;

inline void run(const DrawNegatives& op, Map, Workers& workers) {
  map(op, workers, op.true_only ? kTrueNegativeGrain : kGrain);
}

inline void run(const PickNegatives& op, Map, Workers& workers) { map(op, workers, kTrueNegativeGrain); }

}  // namespace edgepack::cpu
