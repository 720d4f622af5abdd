// Starts a batch: looks up the seeds and gives them the first positions.
#pragma once

#include "ops/hop.h"

namespace edgepack {

struct Plant : Hop {
  using Shape = Map;

  // One item more than there are seeds, so that a batch of none gets its sizes too.
  EDGEPACK_HD u64 size() const { return seeds.size + 1; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i == seeds.size) {
      ends[0] = {0, 0};
      ends[1] = {seeds.size, 0};
      return;
    }
    u32 index = nodes[i] = graph.keys.index(seeds[i]);
    if (index == kNone)
      status->refuse(i);
    else
      positions.insert(index, i);
  }
};

// Refills `positions` after a batch has moved to a larger workspace.
struct Replant : Hop {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return known(); }

  EDGEPACK_HD void operator()(u64 i) const {
    if (nodes[i] != kNone) positions.insert(nodes[i], i);
  }
};

}  // namespace edgepack
