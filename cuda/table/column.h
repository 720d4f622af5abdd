// A 64-bit number for each edge. A row stores its smallest, and then each one's excess at the width that fits.
#pragma once

#include "table/ascending.h"

namespace edgepack {

constexpr u32 kValueWidthBits = 7;

// The parameters that the encoder chose for one column: a number is floor + step * what is stored.
struct ColumnCoding {
  u64 floor, step;
  u32 base_width;
};

// A row's decoded header.
struct alignas(16) ColumnRow {
  u64 body;  // The bit after the header << 8 | the width of each excess.
  u64 base;

  EDGEPACK_HD u32 width() const { return body & 0xff; }
  EDGEPACK_HD u64 bit(u32 i) const { return (body >> 8) + u64{i} * width(); }
};

struct Column {
  Ascending starts;
  const u64* bits;  // Null if the table has no such column.
  ColumnCoding coding;

  EDGEPACK_HD explicit operator bool() const { return bits; }

  // The row must have an edge.
  EDGEPACK_HD ColumnRow row(u32 index) const { return row_at(starts[index]); }

  EDGEPACK_HD ColumnRow row_at(u64 at) const {
    u64 base_at = at + kValueWidthBits;
    return {(base_at + coding.base_width) << 8 | field32(bits, at, kValueWidthBits),
            field64(bits, base_at, coding.base_width)};
  }

  EDGEPACK_HD u64 get(ColumnRow row, u32 i) const {
    return coding.floor + coding.step * (row.base + field64(bits, row.bit(i), row.width()));
  }

  // In an ascending row: how many of the first `size` numbers are at most `limit`.
  EDGEPACK_HD u32 count_to(ColumnRow row, u32 size, u64 limit) const {
    return partition_point(0u, size, [&](u32 i) { return get(row, i) <= limit; });
  }

  // In a row of running sums: the sum of the first `count` items.
  EDGEPACK_HD u64 sum(ColumnRow row, u32 count) const { return count ? get(row, count - 1) : 0; }
};

}  // namespace edgepack
