// Turns winning bids into positions, and appends the new nodes.
#pragma once

#include "ops/hop.h"

namespace edgepack {

struct Relabel : Hop {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return edges(); }

  EDGEPACK_HD void operator()(u64 e) const {
    u32 old = known(), edge = first_edge() + e, winner = out.neighbor[edge];
    if (winner < old) return;
    u32 position = out.neighbor[edge] = old + ranks[winner - old];
    if (winner != old + e) return;
    to.indices[position] = drawn[e];
    if (to.trees) to.trees[position] = from.trees[out.center[edge]];
    if (!last) to.positions.place(slots[e]) = position;
  }
};

}  // namespace edgepack
