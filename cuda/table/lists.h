// Sorted neighbour lists as Elias-Fano blocks. docs/format.md draws the format.
#pragma once

#include "table/ascending.h"

namespace edgepack {

// Neighbours in a block. Each block is coded over its own range, which keeps its unary part under 3 * 64 bits
// however the ids are clustered.
constexpr u32 kBlock = 64;
constexpr u32 kLowWidthBits = 5;
constexpr u32 kOffsetWidthBits = 6;

// The parameters that the encoder chose for one table.
struct ListCoding {
  u32 degree_order;  // Of the Golomb code for degrees.
  u32 first_order;   // Of the Golomb code for a short row's first neighbour.
  u32 relative;      // Whether that neighbour is a zigzag difference from the row's own index.
  u32 index_width;   // Bits of the largest index.
};

// A row's decoded header.
struct alignas(16) Row {
  u64 body;  // The bit after the header << 8 | the low width (short rows) or the offset width (long rows).
  u32 degree;
  u32 first;  // Short rows only.

  EDGEPACK_HD u64 at() const { return body >> 8; }
  EDGEPACK_HD u32 width() const { return body & 0xff; }
};

// Where one neighbour is stored. Finding it and reading it are apart so that the CPU can prefetch in between.
struct Entry {
  u64 low_at, highs_at;
  u32 first, low_width;
  u32 rank;  // Within its block; 0 is `first` itself.
};

struct Lists {
  Ascending starts;  // The row index: the bit at which each row starts.
  const u64* bits;
  ListCoding coding;

  // An unknown node has an empty row.
  EDGEPACK_HD Row row(u32 index) const { return index == kNone ? Row{0, 0, 0} : row_at(index, starts[index]); }

  EDGEPACK_HD Row row_at(u32 index, u64 at) const {
    u32 degree = read_golomb(bits, at, coding.degree_order);
    if (degree == 0) return {0, 0, 0};
    if (degree > kBlock) return {(at + kOffsetWidthBits) << 8 | field32(bits, at, kOffsetWidthBits), degree, 0};
    u32 first = read_golomb(bits, at, coding.first_order);
    if (coding.relative) first = index + (first >> 1 ^ (0 - (first & 1)));
    if (degree == 1) return {at << 8, 1, first};
    return {(at + kLowWidthBits) << 8 | field32(bits, at, kLowWidthBits), degree, first};
  }

  // Bits in one line of a long row's block directory: the first neighbour, the low width, the offset.
  EDGEPACK_HD u32 line_width(Row row) const { return coding.index_width + kLowWidthBits + row.width(); }

  EDGEPACK_HD Entry locate(Row row, u32 i) const {
    u64 at = row.at();
    u32 first = row.first, low_width = row.width(), size = row.degree, rank = i % kBlock;
    if (row.degree > kBlock) {
      u64 line = at + u64{i / kBlock} * line_width(row);
      first = field32(bits, line, coding.index_width);
      u64 rest = window(bits, line + coding.index_width);
      low_width = rest & low_mask(kLowWidthBits);
      at += rest >> kLowWidthBits & low_mask(row.width());
      size = lesser(row.degree - (i - rank), kBlock);
    }
    return {at + (rank ? rank - 1 : 0) * low_width, at + (size - 1) * low_width, first, low_width, rank};
  }

  EDGEPACK_HD u32 read(const Entry& entry) const {
    if (entry.rank == 0) return entry.first;
    u32 low = field32(bits, entry.low_at, entry.low_width);
    // The unary part lies within four words. Counting three of them finds the right one without a branch.
    const u64* words = bits + (entry.highs_at >> 6);
    u32 shift = entry.highs_at & 63;
    u32 rank = entry.rank - 1 + count_ones(load(words) & low_mask(shift));
    u32 c1 = count_ones(load(words)), c2 = c1 + count_ones(load(words + 1));
    u32 c3 = c2 + count_ones(load(words + 2));
    u32 word = (rank >= c1) + (rank >= c2) + (rank >= c3);
    u32 before = (c1 << 8 | c2 << 16 | c3 << 24) >> 8 * word & 0xff;
    u32 high = 64 * word + select_one(load(words + word), rank - before) - shift - (entry.rank - 1);
    return entry.first + (high << entry.low_width | low);
  }

  EDGEPACK_HD u32 neighbor(Row row, u32 i) const { return read(locate(row, i)); }

  EDGEPACK_HD bool holds(Row row, u32 index) const {
    u32 i = partition_point(0u, row.degree, [&](u32 i) { return neighbor(row, i) < index; });
    return i < row.degree && neighbor(row, i) == index;
  }

  // The first entry from `begin` on whose neighbour is not below `index`, or the degree. The search gallops, so it
  // costs the logarithm of the distance that it goes.
  EDGEPACK_HD u32 seek(Row row, u32 begin, u32 index) const {
    auto below = [&](u32 i) { return neighbor(row, i) < index; };
    u64 end = begin;
    for (u64 step = 1; end < row.degree && below(end); end += step, step *= 2) begin = end + 1;
    return partition_point<u32>(begin, lesser<u64>(end, row.degree), below);
  }
};

}  // namespace edgepack
