// Which of a relation's stored rows belongs to a node. The lists and the columns are addressed by that row's *number*.
#pragma once

#include "table/ascending.h"

namespace edgepack {

// In a dense relation every node has a row, whose number is the node's index. A sparse one stores only the rows that
// have an edge. Their indices are cut into a bucket and `low_width` low bits, and a bucket holds a few of them.
struct RowMap {
  Ascending buckets;  // Number b is b more than the count of rows before bucket b. It is absent in a dense relation.
  const u64* lows;
  u32 low_width;
  u32 first, count;  // The rows that are in memory. They are all of them, unless only a range was loaded.

  // Returns kNone for a node that has no row, and for an index of kNone.
  EDGEPACK_HD u32 find(u32 index) const {
    u32 number = buckets && index != kNone ? search(index) : index;
    return number - first < count ? number : kNone;
  }

  EDGEPACK_HD u32 search(u32 index) const {
    u32 bucket = u64{index} >> low_width, low = index & low_mask(low_width);
    u32 begin = buckets[bucket] - bucket, end = buckets[bucket + 1] - bucket - 1;
    auto low_of = [&](u32 number) { return field32(lows, u64{number} * low_width, low_width); };
    u32 number = partition_point(begin, end, [&](u32 number) { return low_of(number) < low; });
    return number < end && low_of(number) == low ? number : kNone;
  }
};

}  // namespace edgepack
