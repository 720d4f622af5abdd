// What the lists and every column have in common: rows of bits, and an index that says where each row starts.
#pragma once

#include "table/ascending.h"

namespace edgepack {

// A row is given by its number; see table/row_map.h.
struct Stream {
  Ascending starts;
  const u64* bits;

  // Whether the table has this stream.
  EDGEPACK_HD explicit operator bool() const { return bits; }

  EDGEPACK_HD u64 row_start(u32 number) const { return starts[number]; }

  // row_start() takes two loads, the second of which depends on the first. These fetch one each.
  EDGEPACK_HD void prefetch_row_group(u32 number) const { starts.prefetch_group(number); }
  EDGEPACK_HD void prefetch_row_start(u32 number) const { starts.prefetch_difference(number); }

  // Fetches the first `count` cache lines of the row that starts at bit `at`.
  EDGEPACK_HD void prefetch_lines(u64 at, u32 count) const {
    for (u32 line = 0; line < count; ++line) prefetch_bit(bits, at + line * kCacheLineBits);
  }

  // Fetches the header of the row that starts at bit `at`, whichever cache lines it straddles.
  EDGEPACK_HD void prefetch_header(u64 at) const {
    prefetch_bit(bits, at);
    prefetch_bit(bits, at + 3 * 64);
  }
};

}  // namespace edgepack
