// Weighted draws, with the weights prefetched.
#pragma once

#include "cpu/choose.h"
#include "sampling/methods/weighted.h"

namespace edgepack::cpu {

inline void run(const CountWeighted& shared, ScanOfRows, Workers& workers) {
  scan_rows(shared, workers, [](const CountWeighted& op, u64 begin, u64 end) __attribute__((always_inline)) {
    prefetch_headers(op.graph, op.graph.weights, op.centers, begin, end);
    if (op.graph.zeros) prefetch_headers(op.graph, op.graph.zeros, op.centers, begin, end);
  });
}

inline void run(const PickSuccessive& shared, Map, Workers& workers) {
  constexpr u64 kCentersInTask = 256, kCentersAhead = 2, kDrawsBetweenPolls = 64;
  for_ranges(workers, shared.size(), kCentersInTask, [&](u64 begin, u64 end) {
    const PickSuccessive op = shared;
    for (u64 center = begin; center < end; ++center) {
      if (center + kCentersAhead < end) {
        const WeightedRow& next = op.weighted_rows[center + kCentersAhead];
        if (next.positive > op.fanout) op.graph.weights.prefetch_count_to(next.sums, next.candidates);
      }
      op.pick(center, [&](u32 j) { return (j + 1) % kDrawsBetweenPolls == 0 && workers.interrupted(); });
    }
  });
}

}  // namespace edgepack::cpu
