// What the lists and every column have in common: rows of bits, and an index that says where each row starts.
#pragma once

#include "table/ascending.h"

namespace edgepack {

struct Stream {
  Ascending starts;
  const u64* bits;

  EDGEPACK_HD u64 row_start(u32 index) const { return starts[index]; }

  // row_start() takes two loads, the second of which depends on the first. These fetch one each.
  EDGEPACK_HD void prefetch_row_group(u32 index) const { starts.prefetch_group(index); }
  EDGEPACK_HD void prefetch_row_start(u32 index) const { starts.prefetch_difference(index); }

  // Fetches the first `count` cache lines of the row that starts at bit `at`.
  EDGEPACK_HD void prefetch_lines(u64 at, u32 count) const {
    for (u32 line = 0; line < count; ++line) prefetch_bit(bits, at + line * kCacheLineBits);
  }

  // Fetches the header of the row that starts at bit `at`, whichever cache lines it straddles.
  EDGEPACK_HD void prefetch_header(u64 at) const {
    prefetch_bit(bits, at);
    prefetch_bit(bits, at + 2 * 64);
  }
};

}  // namespace edgepack
