// Draws one of a type's nodes, for a negative example.
#pragma once

#include "ops/random.h"
#include "table/bits.h"

namespace edgepack {

struct NodeDraw {
  const u64* sums;  // The running sums of the nodes' integer weights, with a positive total; null if all are equal.
  u32 size;         // The number of nodes, which must be positive.

  EDGEPACK_HD u64 weight(u32 index) const {
    return sums ? load(sums + index) - (index ? load(sums + index - 1) : 0) : 1;
  }

  EDGEPACK_HD u32 operator()(Random random) const {
    if (!sums) return random.below(size);
    u64 point = random.below64(load(sums + size - 1));
    return partition_point(0u, size, [&](u32 i) { return load(sums + i) <= point; });
  }
};

}  // namespace edgepack
