// The permutation between the two orders of a row's edges: by rank, which is by time, and by entry of the sorted list.
#pragma once

#include "table/any_codec.h"
#include "table/row.h"
#include "table/stream.h"

namespace edgepack {

// A row has the entry of each rank, in as many bits as its largest needs. docs/format.md draws the format.
//
// The rank of an entry is found by searching those. So a long row goes on with a hint for each
// entry, which says in which span of kSpan ranks to search. That costs 8 bits an edge less than the inverse would.
struct Permutation {
  static constexpr const char* kName = "permutation";
  static constexpr u32 kSpanBits = 8, kSpan = 1 << kSpanBits;

  u32 header_width;  // The bits before a row's first entry, which are not read. Format version 1 has 7.
  u32 hints;         // Whether the rows have hints. Format version 1 has none.

  template <class Parameter>
  void describe(Parameter parameter) {
    parameter("header_width", header_width, 7);
    parameter("hints", hints, 1);
  }

  static EDGEPACK_HD u32 entry_width(u32 degree) { return bit_width(degree - 1); }
  EDGEPACK_HD u32 hint_width(u32 degree) const { return hints ? bit_width((degree - 1) >> kSpanBits) : 0; }

  // cpu/codecs/permutation.cpp defines these.
  u64 encode(const cpu::Rows& rows, const u64* entries, u64* starts, u64* bits) const;
};

using OrderCodec = AnyCodec<Permutation>;

struct TimeOrder : Stream {
  OrderCodec codec;

  // The row must have an edge. Its width is that of an entry, and its base is its degree.
  EDGEPACK_HD ColumnRow row(u32 number, u32 degree) const {
    return ColumnRow::of(row_start(number) + codec.held.first.header_width, Permutation::entry_width(degree), degree);
  }

  static EDGEPACK_HD u64 entry_at(ColumnRow row, u32 rank) { return row.at() + u64{rank} * row.width(); }

  EDGEPACK_HD u32 entry(ColumnRow row, u32 rank) const { return field32(bits, entry_at(row, rank), row.width()); }

  // Fetches the hint, and as much of a row without hints as is likely to be searched.
  EDGEPACK_HD void prefetch_rank(ColumnRow row, u32 entry) const {
    prefetch_bit(bits, entry_at(row, row.base) + u64{entry} * codec.held.first.hint_width(row.base));
    prefetch_bit(bits, entry_at(row, row.base / 2));
  }

  // The rows must have hints. This compares all the fields that one load brings at once.
  EDGEPACK_HD u32 rank(ColumnRow row, u32 entry) const {
    u32 degree = row.base, width = row.width(), hint_width = codec.held.first.hint_width(degree);
    if (degree == 1) return 0;
    u64 begin = u64{field32(bits, entry_at(row, degree) + u64{entry} * hint_width, hint_width)}
                << Permutation::kSpanBits;
    u32 fields = kPeekBits / width;
    u64 lowest = 1;  // The lowest bit of each field.
    for (u32 filled = width; filled < kPeekBits; filled *= 2) lowest |= lowest << filled;
    lowest &= low_mask(fields * width);
    for (u64 rank = begin, end = lesser<u64>(begin + Permutation::kSpan, degree); rank < end; rank += fields) {
      // Subtracting one borrows from the top of a field that is zero, and from none before the first such field.
      u64 differing = peek(bits, entry_at(row, rank)) ^ lowest * entry;
      if (u64 found = (differing - lowest) & ~differing & lowest << (width - 1))
        return lesser<u64>(rank + trailing_zeros(found) / width, degree - 1);
    }
    return 0;  // Only a forged row lacks the entry.
  }
};

}  // namespace edgepack
