// A list codec. A list is cut into blocks, each in Elias-Fano form. docs/format.md draws the format.
#pragma once

#include "table/row.h"
#include "table/unary.h"

namespace edgepack {

// A short row is one block. Its Row has the block's low width, and its first neighbour as the base. A long row starts
// with a directory, which has a line for each block. Its Row has the width of the offsets in those lines.
struct EliasFanoBlocks {
  static constexpr const char* kName = "elias-fano-blocks";

  static constexpr u32 kLowWidthBits = 5;
  static constexpr u32 kOffsetWidthBits = 6;

  u32 degree_order;  // The order of the Golomb code for degrees.
  u32 first_order;   // The order of the Golomb code for a short row's first neighbour.
  u32 relative;      // Whether that neighbour is a zigzag difference from the row's own index.
  u32 index_width;   // The bits of the largest index.

  template <class Parameter>
  void describe(Parameter parameter) {
    parameter("degree_order", degree_order, 32);
    parameter("first_order", first_order, 32);
    parameter("relative", relative, 1);
    parameter("index_width", index_width, 32);
  }

  struct Entry {
    u64 low_at, highs_at;  // The neighbour's own low bits, and the start of its block's unary part.
    u32 first, low_width;
    u32 rank;  // Its place in its block, where 0 is `first` itself.
  };

  EDGEPACK_HD Row row(const u64* bits, u32 index, u64 at) const {
    u32 degree = read_golomb(bits, at, degree_order);
    if (degree == 0) return {};
    if (degree > kBlock) return Row::of(at + kOffsetWidthBits, field32(bits, at, kOffsetWidthBits), degree, 0);
    u32 first = first_neighbor(index, read_golomb(bits, at, first_order));
    if (degree == 1) return Row::of(at, 0, 1, first);
    return Row::of(at + kLowWidthBits, field32(bits, at, kLowWidthBits), degree, first);
  }

  EDGEPACK_HD Entry locate(const u64* bits, Row row, u32 i) const {
    u64 at = row.at();
    u32 first = row.base, low_width = row.width(), rank = i % kBlock;
    u32 size = lesser(row.degree - (i - rank), u32{kBlock});
    // Whether a row is long is as good as random. So a CPU reads a line in any case, and ignores it in a short row.
    if (bool is_long = row.degree > kBlock; is_long || !kOnGpu) {
      u64 line = line_at(row, i), rest = window(bits, line + index_width);
      first = blend(is_long, field32(bits, line, index_width), first);
      low_width = blend<u32>(is_long, rest & low_mask(kLowWidthBits), low_width);
      at += blend<u64>(is_long, rest >> kLowWidthBits & low_mask(row.width()), 0);
    }
    return {at + (rank - (rank != 0)) * low_width, at + (size - 1) * low_width, first, low_width, rank};
  }

  EDGEPACK_HD u32 read(const u64* bits, const Entry& entry) const {
    if (!kSelectsAnyRank && entry.rank == 0) return entry.first;
    u32 low = field32(bits, entry.low_at, entry.low_width);
    u32 high = high_part(bits, entry.highs_at, entry.rank - (entry.rank != 0));
    return entry.first + blend(entry.rank != 0, high << entry.low_width | low, 0u);
  }

  EDGEPACK_HD void prefetch_locate(const u64* bits, Row row, u32 i) const {
    prefetch_bit(bits, line_at(row, i));
    prefetch_bit(bits, line_at(row, i) + index_width + 64);
  }

  EDGEPACK_HD void prefetch_read(const u64* bits, const Entry& entry) const {
    prefetch_field(bits, entry.low_at);
    prefetch_unary(bits, entry.highs_at);
  }

  template <class Visit>
  EDGEPACK_HD void scan(const u64* bits, Row row, u32 i, u32 count, Visit& visit) const {
    for (u32 some; count; count -= some, i += some) {
      const Entry entry = locate(bits, row, i);
      some = lesser(count, kBlock - entry.rank);
      if (entry.rank == 0) visit(entry.first);
      u64 low_at = entry.low_at;
      each_high_part(bits, entry.highs_at, entry.rank ? entry.rank - 1 : 0, entry.rank + some - 1, [&](u32, u32 high) {
        visit(entry.first + (high << entry.low_width | field32(bits, low_at, entry.low_width)));
        low_at += entry.low_width;
      });
    }
  }

  EDGEPACK_HD u32 first_neighbor(u32 index, u32 code) const {
    return relative ? index + (code >> 1 ^ (0 - (code & 1))) : code;
  }

  // A line of the directory has a block's first neighbour, its low width and its offset.
  EDGEPACK_HD u32 line_width(u32 offset_width) const { return index_width + kLowWidthBits + offset_width; }
  EDGEPACK_HD u64 line_at(Row row, u32 i) const { return row.at() + u64{i / kBlock} * line_width(row.width()); }

  // cpu/codecs/elias_fano_blocks.cpp defines these.
  static cpu::ListStatistics* new_statistics();
  static double most_bits(double nodes, double edges);
  bool can_encode(const cpu::Rows& rows) const;
  u64 encode(const cpu::Rows& rows, u64* starts, u64* bits) const;
  void check(cpu::UncheckedLists& lists) const;
};

}  // namespace edgepack
