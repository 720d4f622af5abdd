// The high parts of an Elias-Fano block, in unary: entry j, whose high part is h, sets bit h + j.
//
// A block is coded over its own range, which keeps this part within kMostUnaryBits however its numbers cluster. It
// therefore lies within four words, and is read without a loop.
#pragma once

#include "table/bits.h"

namespace edgepack {

constexpr u32 kBlock = 64;  // The numbers in a block. The first is stored apart, and the rest are its entries.
constexpr u32 kMostUnaryBits = 3 * 64;

// The place, counted from bit `at`, of the bit that has `rank` like it before it. That bit is a one, or with a `flip`
// of all ones it is a zero. It must be in the four words from that of `at` on.
EDGEPACK_HD u32 select_in_unary(const u64* bits, u64 at, u32 rank, u64 flip = 0) {
  // Counting three of the words finds the right one without a branch.
  const u64* words = bits + (at >> 6);
  u32 shift = at & 63;
  rank += count_ones((load(words) ^ flip) & low_mask(shift));
  u32 c1 = count_ones(load(words) ^ flip), c2 = c1 + count_ones(load(words + 1) ^ flip);
  u32 c3 = c2 + count_ones(load(words + 2) ^ flip);
  u32 word = (rank >= c1) + (rank >= c2) + (rank >= c3);
  u32 before = (c1 << 8 | c2 << 16 | c3 << 24) >> 8 * word & 0xff;
  return 64 * word + select_one(load(words + word) ^ flip, rank - before) - shift;
}

EDGEPACK_HD void prefetch_unary(const u64* bits, u64 at) {
  prefetch_bit(bits, at);
  prefetch_bit(bits, at + 3 * 64);
}

// The high part of entry j, in the unary part that starts at bit `at`.
EDGEPACK_HD u32 high_part(const u64* bits, u64 at, u32 j) { return select_in_unary(bits, at, j) - j; }

// How many of a block's `entries` have a high part below `high`.
EDGEPACK_HD u32 count_below(const u64* bits, u64 at, u32 entries, u64 high) {
  // Other bits follow the last entry's. They can only raise a count that is `entries` already.
  const u64* words = bits + (at >> 6);
  u32 zeros = count_ones(~load(words) >> (at & 63)) + count_ones(~load(words + 1)) + count_ones(~load(words + 2)) +
              count_ones(~load(words + 3));
  if (high == 0 || high > zeros) return high ? entries : 0;
  return lesser<u32>(select_in_unary(bits, at, high - 1, ~u64{0}) - (high - 1), entries);
}

// Calls visit(j, its high part) for the entries [j, end). Each is at the next set bit, so only the first is searched
// for.
template <class Visit>
EDGEPACK_HD void each_high_part(const u64* bits, u64 at, u32 j, u32 end, Visit visit) {
  u32 place = j ? select_in_unary(bits, at, j) : 0;
  for (u64 ones = window(bits, at + place); j < end; ++j, ones &= ones - 1) {
    while (!ones) ones = window(bits, at + (place += 64));
    visit(j, place + trailing_zeros(ones) - j);
  }
}

}  // namespace edgepack
