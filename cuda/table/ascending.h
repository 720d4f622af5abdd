// A strictly ascending sequence of 64-bit numbers with random access. It stores both keys and row starts.
#pragma once

#include "table/bits.h"

namespace edgepack {

struct Ascending {
  static constexpr u32 kGroup = 64;

  // Number j of a group is first + j + its packed difference, so a run of consecutive numbers needs no bits.
  struct alignas(16) Group {
    u64 first;
    u64 packing;  // The word at which the differences start << 8 | their width.

    EDGEPACK_HD u32 width() const { return packing & 0xff; }
    EDGEPACK_HD u64 bit(u32 j) const { return (packing >> 8) * 64 + j * width(); }
  };

  const Group* groups;
  const u64* differences;

  EDGEPACK_HD u64 in_group(Group group, u32 j) const {
    return group.first + j + field64(differences, group.bit(j), group.width());
  }

  EDGEPACK_HD u64 operator[](u32 i) const { return in_group(groups[i / kGroup], i % kGroup); }

  // Reading number i takes two loads, the second of which depends on the first. These fetch one each.
  EDGEPACK_HD void prefetch_group(u32 i) const { prefetch_bit(&groups[i / kGroup].first, 0); }
  EDGEPACK_HD void prefetch_difference(u32 i) const { prefetch_bit(differences, groups[i / kGroup].bit(i % kGroup)); }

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
