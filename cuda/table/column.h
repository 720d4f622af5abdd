// A 64-bit number for each edge, whichever codec stores it.
//
// A column codec is a struct of parameters, listed in table/codecs.h. Its header has:
//
//   kName, describe(parameter)          its name in files; parameter(name, member, largest value) for each member,
//                                       with its smallest value after those if that is not 0
//   row(bits, at, degree)               the header of a row that has an edge and starts at bit `at`
//   get(bits, row, i)                   number i, in a bounded number of loads
//   count_to(bits, row, size, limit)    in an ascending row, how many of the first `size` numbers are at most `limit`.
//                                       In any other row it must still be safe, and give at most `size`
//   item_around(bits, row, size, point) count_to(bits, row, size - 1, point), and the numbers on either side of that
//   known_zero(row)                     whether the header alone shows that every number is zero
//   end_of(bits, row, size)             about where the first `size` numbers end
//   prefetch_directory(bits, row)       fetch what the next two will load, as far as that is likely to be little
//   prefetch_get(bits, row, i), prefetch_count_to(bits, row, size, limit)
//                                       fetch what get and count_to will load
//   scan(source, row, i, count, visit)  visit(number) for `count` numbers in order, from number i on. It reads through
//                                       `source` (see ResidentBits), because loading scans rows that are on a GPU
//   check(source, start, end, degree, require)
//                                       row(), for untrusted bits [start, end). It must refuse, by require(holds, why),
//                                       any row on which the others could read out of bounds or run for ever. It is
//                                       in the header because a call would cost as much as checking a row
//
// cpu/codec.h describes the encoder.
#pragma once

#include "table/codecs.h"
#include "table/stream.h"

namespace edgepack {

// The simplest source of bits, whose other form is cpu::Window. seek(bit) returns where that bit is in `words`. From
// there a codec may read 128 words, until it seeks again. near() is the source itself, and far() a second one.
struct ResidentBits {
  const u64* words;

  EDGEPACK_HD u64 seek(u64 bit) const { return bit; }
  EDGEPACK_HD ResidentBits& near() { return *this; }
  EDGEPACK_HD ResidentBits& far() { return *this; }
};

// Decodes a row in order, from number `next` on.
template <class Source>
struct ColumnCursor {
  const ColumnCodec& codec;
  Source source;
  ColumnRow row;
  u32 next = 0;

  // Calls visit(number) for the next `count` numbers, which the row must have.
  template <class Visit>
  EDGEPACK_HD void take(u32 count, Visit visit) {
    codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.scan(source, row, next, count, visit); });
    next += count;
  }
};

struct Column : Stream {
  ColumnCodec codec;

  // The row must have an edge.
  EDGEPACK_HD ColumnRow row(u32 number, u32 degree) const { return row_at(row_start(number), degree); }

  EDGEPACK_HD ColumnRow row_at(u64 at, u32 degree) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.row(bits, at, degree); });
  }

  EDGEPACK_HD u64 get(ColumnRow row, u32 i) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.get(bits, row, i); });
  }

  EDGEPACK_HD ColumnCursor<ResidentBits> cursor(ColumnRow row, u32 first) const { return {codec, {bits}, row, first}; }

  // In an ascending row: how many of the first `size` numbers are at most `limit`.
  EDGEPACK_HD u32 count_to(ColumnRow row, u32 size, u64 limit) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.count_to(bits, row, size, limit); });
  }

  // Fetches all of the first `size` numbers, of which there must be one.
  EDGEPACK_HD void prefetch_numbers(ColumnRow row, u32 size) const {
    u64 end = codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.end_of(bits, row, size); });
    for (u64 at = row.at(); at < end + kCacheLineBits; at += kCacheLineBits) prefetch_bit(bits, at);
  }

  EDGEPACK_HD void prefetch_directory(ColumnRow row) const {
    codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.prefetch_directory(bits, row); });
  }

  EDGEPACK_HD void prefetch_get(ColumnRow row, u32 i) const {
    codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.prefetch_get(bits, row, i); });
  }

  EDGEPACK_HD void prefetch_count_to(ColumnRow row, u32 size, u64 limit) const {
    codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.prefetch_count_to(bits, row, size, limit); });
  }

  // In a row of running sums: the sum of the first `count` items.
  EDGEPACK_HD u64 sum(ColumnRow row, u32 count) const { return count ? get(row, count - 1) : 0; }

  // In a row of running sums: which of the first `size` items covers `point`, which is below their sum.
  EDGEPACK_HD u32 item_at(ColumnRow row, u32 size, u64 point) const { return count_to(row, size - 1, point); }

  // The same with its sums, which costs less than reading them afterwards.
  EDGEPACK_HD Item item_around(ColumnRow row, u32 size, u64 point) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.item_around(bits, row, size, point); });
  }
};

}  // namespace edgepack
