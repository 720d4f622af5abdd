// Whole neighbour lists: count them, then write their offsets and their keys.
#pragma once

#include "ops/lookup.h"
#include "ops/prefix.h"

namespace edgepack {

struct Neighbors {
  Lookup lookup;
  Row* rows;
  Prefix<u64> offsets;

  EDGEPACK_HD u64 items() const { return lookup.size(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
};

struct CountNeighbors : Neighbors {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return items(); }
  EDGEPACK_HD u64 operator()(u64 i) const {
    return (rows[i] = lookup.graph.lists.row(lookup.find(lookup.ids[i], i))).degree;
  }
  EDGEPACK_HD void finish(u64 total) const { lookup.status->total = total; }
};
EDGEPACK_OPERATION(CountNeighbors);

struct ListOffsets : Neighbors {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return items() + 1; }
  EDGEPACK_HD void operator()(u64 i) const { lookup.answer<i64>(i, i < items() ? offsets[i] : lookup.status->total); }
};
EDGEPACK_OPERATION(ListOffsets);

struct ListNeighbors : Neighbors {
  using Shape = SpreadOverLists;

  EDGEPACK_HD u64 size() const { return lookup.status->total; }
  EDGEPACK_HD const Lists& source() const { return lookup.graph.lists; }
  EDGEPACK_HD void operator()(u32 neighbor, u64 unit) const {
    lookup.answer<u64>(unit, lookup.graph.targets.key(neighbor));
  }
};
EDGEPACK_OPERATION(ListNeighbors);

}  // namespace edgepack
