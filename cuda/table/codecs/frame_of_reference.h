// A column codec. A row stores its smallest number, and then each number's excess over that, all at one width.
// docs/format.md draws the format.
#pragma once

#include "table/row.h"

namespace edgepack {

// In a ColumnRow, the width is that of each excess, and the base is the row's smallest stored number.
struct FrameOfReference {
  static constexpr const char* kName = "frame-of-reference";

  u64 floor, step;  // A number is floor + step * what is stored.
  u32 base_width;
  u32 least_width, width_bits;  // A row says, in `width_bits`, by how much its width exceeds the least.

  template <class Parameter>
  void describe(Parameter parameter) {
    parameter("floor", floor, ~u64{0});
    parameter("step", step, ~u64{0});
    parameter("base_width", base_width, 64);
    parameter("least_width", least_width, 64);
    parameter("width_bits", width_bits, 7);
  }

  EDGEPACK_HD ColumnRow row(const u64* bits, u64 at, u32) const {
    u64 base_at = at + width_bits;
    return ColumnRow::of(base_at + base_width, least_width + field32(bits, at, width_bits),
                         field64(bits, base_at, base_width));
  }

  EDGEPACK_HD u64 get(const u64* bits, ColumnRow row, u32 i) const {
    return floor + step * (row.base + field64(bits, excess_at(row, i), row.width()));
  }

  EDGEPACK_HD u32 count_to(const u64* bits, ColumnRow row, u32 size, u64 limit) const {
    return partition_point(0u, size, [&](u32 i) { return get(bits, row, i) <= limit; });
  }

  EDGEPACK_HD Item item_around(const u64* bits, ColumnRow row, u32 size, u64 point) const {
    u32 place = count_to(bits, row, size - 1, point);
    return {place, place ? get(bits, row, place - 1) : 0, get(bits, row, place)};
  }

  EDGEPACK_HD u64 end_of(const u64*, ColumnRow row, u32 size) const { return excess_at(row, size); }

  EDGEPACK_HD bool known_zero(ColumnRow row) const { return row.width() == 0 && floor + step * row.base == 0; }

  EDGEPACK_HD void prefetch_directory(const u64*, ColumnRow) const {}

  EDGEPACK_HD void prefetch_get(const u64* bits, ColumnRow row, u32 i) const {
    prefetch_field(bits, excess_at(row, i));
  }

  // This fetches all of a short row, or the first 32 pivots of a long one.
  EDGEPACK_HD void prefetch_count_to(const u64* bits, ColumnRow row, u32 size, u64) const {
    u64 first = row.at(), last = excess_at(row, size), spacing = (last - first) / 32;
    u64 stride = spacing > kCacheLineBits ? spacing : kCacheLineBits;
    for (u64 at = first; at < last + stride; at += stride) prefetch_bit(bits, lesser(at, last));
  }

  template <class Source, class Visit>
  EDGEPACK_HD void scan(Source& source, ColumnRow row, u32 i, u32 count, Visit& visit) const {
    constexpr u32 kPerSeek = 64;  // So many numbers lie within the words that one seek makes readable.
    const u64 least = floor + step * row.base, scale = step;
    for (u32 some; count; count -= some, i += some) {
      some = lesser(count, u32{kPerSeek});
      u64 at = source.seek(excess_at(row, i));
      if (scale == 1)
        each_field(source.words, at, row.width(), some, [&](u64 excess) { visit(least + excess); });
      else
        each_field(source.words, at, row.width(), some, [&](u64 excess) { visit(least + scale * excess); });
    }
  }

  template <class Source, class Require>
  ColumnRow check(Source& source, u64 start, u64 end, u32 degree, Require require) const {
    u64 at = source.seek(start), body = start + width_bits + base_width;
    ColumnRow read = row(source.words, at, degree);
    require(read.width() <= 64, "a column's values are wider than 64 bits");
    require(body + u64{degree} * read.width() <= end, "a row of a column runs past its end");
    return ColumnRow::of(body, read.width(), read.base);
  }

  static EDGEPACK_HD u64 excess_at(ColumnRow row, u32 i) { return row.at() + u64{i} * row.width(); }

  // cpu/codecs/frame_of_reference.cpp defines these.
  static cpu::ColumnStatistics* new_statistics();
  static double most_bits(double nodes, double edges, u32 width);
  bool can_encode(const cpu::Rows& rows, const u64* values) const;
  u64 encode(const cpu::Rows& rows, const u64* values, u64* starts, u64* bits) const;
};

}  // namespace edgepack
