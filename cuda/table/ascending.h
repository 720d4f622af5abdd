// A strictly ascending sequence of 64-bit numbers with random access. It stores both keys and row starts.
#pragma once

#include "table/packed.h"

namespace edgepack {

// Number j of a group is j more than in a Packed, so a run of consecutive numbers needs no bits.
struct Ascending : Packed {
  EDGEPACK_HD u64 in_group(Group group, u32 j) const { return Packed::in_group(group, j) + j; }

  EDGEPACK_HD u64 operator[](u32 i) const { return in_group(groups[i / kGroup], i % kGroup); }

  // Where `number` stands among the first `size`, or kNone.
  EDGEPACK_HD u32 find(u64 number, u32 size) const {
    u32 count = (u64{size} + kGroup - 1) / kGroup;
    u32 after = partition_point(0u, count, [&](u32 g) { return load(&groups[g].first) <= number; });
    if (after == 0) return kNone;
    Group group = groups[after - 1];
    u32 base = (after - 1) * kGroup;
    u32 j = partition_point(1u, lesser(size - base, u32{kGroup}), [&](u32 j) { return in_group(group, j) <= number; });
    return in_group(group, j - 1) == number ? base + j - 1 : kNone;
  }
};

}  // namespace edgepack
