// Turns winning bids into positions, and appends the new nodes.
#pragma once

#include "ops/hop.h"

namespace edgepack {

struct Relabel : Hop {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return edges(); }

  EDGEPACK_HD void operator()(u64 e) const {
    u32& label = neighbor[first_edge() + e];
    u32 winner = label;
    if (winner < known()) return;
    u32 position = label = known() + ranks[winner - known()];
    if (winner != known() + e) return;
    nodes[position] = drawn[e];
    if (!last) positions.place(slots[e]) = position;
  }
};

}  // namespace edgepack
