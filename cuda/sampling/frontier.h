// The centres of a step: the nodes whose neighbours it samples.
#pragma once

#include "ops/times.h"
#include "sampling/counters.h"
#include "table/edge_times.h"

namespace edgepack {

// The items [begin, end) of these arrays. Operations number them from 0.
struct Frontier {
  const u32* indices;    // An unknown seed has kNone.
  const u32* trees;      // The number of each one's seed. It is null unless the batch is disjoint.
  const u32* positions;  // It is null if the arrays are the batch's own, in which a node's place is its position.
  DeviceCount begin, end;

  EDGEPACK_HD u32 size() const { return end.get() - begin.get(); }
  EDGEPACK_HD u32 index(u32 center) const { return indices[begin.get() + center]; }
  EDGEPACK_HD u32 tree(u32 center) const { return trees[begin.get() + center]; }
  EDGEPACK_HD u32 position(u32 center) const {
    return positions ? positions[begin.get() + center] : begin.get() + center;
  }
};

// In a temporal batch, no edge may be later than the seed of its tree.
struct TimeLimit {
  const Time* by_tree;  // It is null unless the batch is temporal and the relation has times.
  u32 stored_kind;      // The TimeKind of the relation's times.

  EDGEPACK_HD explicit operator bool() const { return by_tree; }

  EDGEPACK_HD Latest latest(u32 tree) const {
    Latest found{};
    found.exists = by_tree[tree].latest_code(stored_kind, found.code);
    return found;
  }
};

}  // namespace edgepack
