// The start of a temporal step: finding how many of each centre's edges are early enough for its seed.
#pragma once

#include "sampling/choose.h"

namespace edgepack {

// It is an operation of its own, so that the kernels that count picks do not pay for its registers.
struct CountInTime : Choosing {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return centers.size(); }

  EDGEPACK_HD void operator()(u64 center) const {
    count(center, [&](u64 code) { return graph.input_times().count_to(code); });
  }

  template <class InputsUntil>
  EDGEPACK_HD void count(u32 center, InputsUntil inputs_until) const {
    u32 index = centers.index(center);
    Row row = rows[center] = graph.lists.row(index);
    Latest latest = time.latest(centers.tree(center));
    in_time[center] =
        row.degree ? NodeEdges(graph, index, row).count_until(latest, [&] { return inputs_until(latest.code); }) : 0;
  }
};
EDGEPACK_OPERATION(CountInTime);

}  // namespace edgepack
