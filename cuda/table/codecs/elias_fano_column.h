// A column codec for rows that ascend, or nearly do. They are cut into blocks, each in Elias-Fano form, behind a
// directory that has a line for each block. docs/format.md draws the format.
//
// The same blocks can hold Rice codes instead, which suit small numbers in any order with a few large ones among them.
#pragma once

#include "table/row.h"
#include "table/unary.h"

namespace edgepack {

// In a ColumnRow, the width is that of the offsets in the directory, and the base is the row's degree.
struct EliasFanoColumn {
  static constexpr const char* kName = "elias-fano-blocks";
  static constexpr u32 kOffsetWidthBits = 6;
  static constexpr u32 kShiftBits = 6;
  static constexpr u32 kFormBits = kShiftBits + 1;  // A block's shift, and then its slack.
  static constexpr u32 kMostQuotient = 63;

  u64 floor, step;  // A number is floor + step * what is stored.
  u32 first_width;  // The bits of a block's first number.
  u32 rice;         // Whether an entry stands alone. Its high part is then the count of zeros just before its bit.

  template <class Parameter>
  void describe(Parameter parameter) {
    parameter("floor", floor, ~u64{0});
    parameter("step", step, ~u64{0}, 1);
    parameter("first_width", first_width, 64);
    parameter("rice", rice, 1);
  }

  // With slack, a low part has one more bit, and so reaches below its high part. The numbers then need not ascend.
  struct Block {
    u64 first, lows_at;
    u32 shift, slack;
    u32 entries;  // The numbers after the first.

    EDGEPACK_HD u32 low_width() const { return shift + slack; }
    EDGEPACK_HD u64 low_at(u32 j) const { return lows_at + j * low_width(); }
    EDGEPACK_HD u64 highs_at() const { return low_at(entries); }
    EDGEPACK_HD u64 low(const u64* bits, u32 j) const { return field64(bits, low_at(j), low_width()); }
  };

  // Entry j of a block, as a number.
  EDGEPACK_HD u64 entry(const u64* bits, const Block& own, u32 j, u64 high) const {
    return floor + step * ((rice ? 0 : own.first) + ((high - own.slack) << own.shift) + own.low(bits, j));
  }

  EDGEPACK_HD ColumnRow row(const u64* bits, u64 at, u32 degree) const {
    if (degree <= kBlock) return ColumnRow::of(at, 0, degree);
    return ColumnRow::of(at + kOffsetWidthBits, field32(bits, at, kOffsetWidthBits), degree);
  }

  EDGEPACK_HD u64 get(const u64* bits, ColumnRow row, u32 i) const {
    return in_block(bits, block(bits, row, i / kBlock), i % kBlock);
  }

  EDGEPACK_HD u64 in_block(const u64* bits, const Block& own, u32 i) const {
    if (i == 0) return floor + step * own.first;
    u32 j = i - 1;
    // A Rice code starts after the bit of the entry before it, and has at most kMostQuotient zeros.
    u32 place = select_in_unary(bits, own.highs_at(), j - (rice && j)), high = place - j;
    if (rice) high = trailing_zeros(window(bits, own.highs_at() + (j ? place + 1 : 0)) | u64{1} << kMostQuotient);
    return entry(bits, own, j, high);
  }

  EDGEPACK_HD u32 count_to(const u64* bits, ColumnRow row, u32 size, u64 limit) const {
    u64 stored = stored_form(limit);
    u32 after = limit < floor ? 0 : blocks_from(bits, row, size, stored);
    if (after == 0) return 0;
    return lesser((after - 1) * kBlock + count_in(bits, block(bits, row, after - 1), stored), size);
  }

  EDGEPACK_HD Item item_around(const u64* bits, ColumnRow row, u32 size, u64 point) const {
    u64 stored = stored_form(point);
    u32 after = point < floor ? 0 : blocks_from(bits, row, size - 1, stored);
    if (after == 0) return {0, 0, first_of(bits, row, 0)};
    u32 before = (after - 1) * kBlock;
    Block own = block(bits, row, after - 1);
    u32 count = lesser(count_in(bits, own, stored), size - 1 - before);
    u64 end = count == kBlock ? first_of(bits, row, after) : in_block(bits, own, count);
    return {before + count, in_block(bits, own, count - 1), end};
  }

  // How many of a block's numbers are at most `stored`, which its first is. The unary part gives the few entries that
  // share the high part of `stored`, and only those are searched.
  EDGEPACK_HD u32 count_in(const u64* bits, const Block& own, u64 stored) const {
    u64 high = (stored - own.first) >> own.shift, low = stored - own.first - ((high - own.slack) << own.shift);
    u32 j = count_below(bits, own.highs_at(), own.entries, high);
    if (j == own.entries) return 1 + j;
    u32 sharing = trailing_zeros(~window(bits, own.highs_at() + high + j) | u64{1} << (own.entries - j));
    // Nearly always there are at most two, and those are counted without a branch on them.
    if (sharing > 2) return 1 + partition_point(j, j + sharing, [&](u32 j) { return own.low(bits, j) <= low; });
    return 1 + j + ((sharing > 0) & (own.low(bits, j) <= low)) + ((sharing > 1) & (own.low(bits, j + 1) <= low));
  }

  EDGEPACK_HD u64 end_of(const u64* bits, ColumnRow row, u32 size) const {
    return block(bits, row, (size - 1) / kBlock).highs_at() + kMostUnaryBits;
  }

  EDGEPACK_HD bool known_zero(ColumnRow) const { return false; }

  // This covers a directory of up to three cache lines, and the first probe of a longer one.
  EDGEPACK_HD void prefetch_directory(const u64* bits, ColumnRow row) const {
    u64 length = line_at(row, blocks(row.base)) - row.at() + 64;
    for (u32 half = 0; half <= 2; ++half) prefetch_bit(bits, row.at() + length * half / 2);
  }

  EDGEPACK_HD void prefetch_get(const u64* bits, ColumnRow row, u32 i) const {
    Block own = block(bits, row, i / kBlock);
    prefetch_field(bits, own.low_at(i % kBlock) - own.low_width());
    prefetch_unary(bits, own.highs_at());
  }

  // Which low part is needed is not known yet, so this fetches all of them.
  EDGEPACK_HD void prefetch_count_to(const u64* bits, ColumnRow row, u32 size, u64 limit) const {
    u32 after = blocks_from(bits, row, size, stored_form(limit)), b = after - (after > 0);
    Block own = block(bits, row, b);
    for (u32 quarter = 0; quarter < 4; ++quarter) prefetch_bit(bits, own.low_at(own.entries * quarter / 4));
    prefetch_unary(bits, own.highs_at());
  }

  template <class Source, class Visit>
  EDGEPACK_HD void scan(Source& source, ColumnRow row, u32 i, u32 count, Visit& visit) const {
    for (u32 some; count; count -= some, i += some) {
      u32 place = i % kBlock;
      some = lesser(count, kBlock - place);
      Block own = block_from(source, row, i / kBlock);
      if (place == 0) visit(floor + step * own.first);
      own.lows_at = source.seek(own.lows_at);
      u32 begin = place ? place - 1 : 0, before = begin ? high_part(source.words, own.highs_at(), begin - 1) : 0;
      each_high_part(source.words, own.highs_at(), begin, place + some - 1, [&](u32 j, u32 high) {
        visit(entry(source.words, own, j, rice ? lesser(high - before, u32{kMostQuotient}) : high));
        before = high;
      });
    }
  }

  template <class Source, class Require>
  ColumnRow check(Source& source, u64 start, u64 end, u32 degree, Require require) const {
    constexpr const char* kOverrun = "a row of a column runs past its end";
    u64 at = source.seek(start);
    ColumnRow read = row(source.words, at, degree);
    read = ColumnRow::of(start + (read.at() - at), read.width(), degree);
    require(read.width() + kFormBits <= kPeekBits, "a column's offsets are too wide");
    require(line_at(read, blocks(degree)) <= end, kOverrun);
    for (u32 b = 0; b < blocks(degree); ++b) {
      Block own = block_from(source, read, b);
      require(own.highs_at() + own.entries <= end, kOverrun);
      u64 room = lesser<u64>(end - own.highs_at(), kMostUnaryBits), ones = 0;
      own.lows_at = source.seek(own.lows_at);
      for (u32 done = 0; done < room; done += 64)
        ones += count_ones(field64(source.words, own.highs_at() + done, lesser<u64>(room - done, 64)));
      require(ones >= own.entries, "a block of a column lacks entries");
    }
    return read;
  }

  // The largest stored number that stands for at most `limit`, which is not below the floor.
  EDGEPACK_HD u64 stored_form(u64 limit) const { return step == 1 ? limit - floor : (limit - floor) / step; }

  // How many of the blocks that hold the first `size` numbers start at `stored` or below.
  EDGEPACK_HD u32 blocks_from(const u64* bits, ColumnRow row, u32 size, u64 stored) const {
    return partition_point(0u, blocks(size),
                           [&](u32 b) { return field64(bits, line_at(row, b), first_width) <= stored; });
  }

  static EDGEPACK_HD u32 blocks(u32 size) { return (u64{size} + kBlock - 1) / kBlock; }

  // A line has a block's first number, its form, and its offset from the end of the directory.
  EDGEPACK_HD u64 line_at(ColumnRow row, u32 b) const {
    return row.at() + u64{b} * (first_width + kFormBits + row.width());
  }

  EDGEPACK_HD u64 first_of(const u64* bits, ColumnRow row, u32 b) const {
    return floor + step * field64(bits, line_at(row, b), first_width);
  }

  EDGEPACK_HD Block block(const u64* bits, ColumnRow row, u32 b) const { return block(bits, line_at(row, b), row, b); }

  // Block b, whose line is at bit `line` of `words`.
  EDGEPACK_HD Block block(const u64* words, u64 line, ColumnRow row, u32 b) const {
    u64 rest = peek(words, line + first_width), offset = rest >> kFormBits & low_mask(row.width());
    return {field64(words, line, first_width), line_at(row, blocks(row.base)) + offset,
            static_cast<u32>(rest & low_mask(kShiftBits)), static_cast<u32>(rest >> kShiftBits & 1),
            lesser<u32>(row.base - b * kBlock, kBlock) - 1};
  }

  // A long directory is far from its blocks, so it is read through a source of its own.
  template <class Source>
  EDGEPACK_HD Block block_from(Source& source, ColumnRow row, u32 b) const {
    auto& lines = row.base > kBlock * kBlock ? source.far() : source.near();
    u64 line = lines.seek(line_at(row, b));
    return block(lines.words, line, row, b);
  }

  // cpu/codecs/elias_fano_column.cpp defines these.
  static cpu::ColumnStatistics* new_statistics();
  bool can_encode(const cpu::Rows& rows, const u64* values) const;
  u64 encode(const cpu::Rows& rows, const u64* values, u64* starts, u64* bits) const;
};

}  // namespace edgepack
