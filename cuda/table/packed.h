// A sequence of 64-bit numbers with random access, in groups. A group costs the bits of the spread of its numbers.
#pragma once

#include "table/bits.h"

namespace edgepack {

struct Packed {
  static constexpr u32 kGroup = 64;

  // Number j of a group is first + its packed difference.
  struct alignas(16) Group {
    u64 first;
    u64 packing;  // The word at which the differences start << 8 | their width.

    EDGEPACK_HD u32 width() const { return packing & 0xff; }
    EDGEPACK_HD u64 bit(u32 j) const { return (packing >> 8) * 64 + j * width(); }
  };

  const Group* groups;
  const u64* differences;

  // Whether the table has this sequence.
  EDGEPACK_HD explicit operator bool() const { return groups; }

  EDGEPACK_HD u64 in_group(Group group, u32 j) const {
    return group.first + field64(differences, group.bit(j), group.width());
  }

  EDGEPACK_HD u64 operator[](u32 i) const { return in_group(groups[i / kGroup], i % kGroup); }

  // Reading number i takes two loads, the second of which depends on the first. These fetch one each.
  EDGEPACK_HD void prefetch_group(u32 i) const { prefetch_bit(&groups[i / kGroup].first, 0); }
  EDGEPACK_HD void prefetch_difference(u32 i) const { prefetch_field(differences, groups[i / kGroup].bit(i % kGroup)); }
};

}  // namespace edgepack
