// The start of a temporal step: finding how many of each centre's edges are early enough for its seed.
//
// These are operations of their own, so that a batch without time does not pay for their registers.
#pragma once

#include "sampling/choose.h"

namespace edgepack {

EDGEPACK_HD void count_in_time(const Choosing& step, u32 center) {
  Row row = step.rows[center] = step.graph.lists.row(step.centers.index(center));
  Latest latest = step.time.latest(step.centers.tree(center));
  step.in_time[center] = row.degree ? NodeEdges(step.graph, step.centers.index(center), row).count_until(latest) : 0;
}

// This goes before a method's own counting operation.
struct CountInTime : Choosing {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return centers.size(); }
  EDGEPACK_HD void operator()(u64 center) const { count_in_time(*this, center); }
};
EDGEPACK_OPERATION(CountInTime);

// This does the work of both, where the count is the usual one.
struct CountPicksInTime : CountPicks {
  EDGEPACK_HD u64 operator()(u64 center) const { return count_in_time(*this, center), CountPicks::operator()(center); }
};
EDGEPACK_MIN_BLOCKS(CountPicksInTime, 4);
EDGEPACK_OPERATION(CountPicksInTime);

}  // namespace edgepack
