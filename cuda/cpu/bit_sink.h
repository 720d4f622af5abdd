// Writing a stream of bits, or only counting them.
#pragma once

#include "table/ascending.h"

namespace edgepack::cpu {

inline u32 bit_width(u64 x) { return x ? 64 - __builtin_clzll(x) : 0; }

struct BitCounter {
  u64 at = 0;

  void put(u64, u32 width) { at += width; }
  void end_word() { at = (at + 63) / 64 * 64; }
};

class BitWriter {
 public:
  u64 at = 0;

  explicit BitWriter(u64* words) : words_(words) {}

  // `value` fits `width`, which is at most 64.
  void put(u64 value, u32 width) {
    u32 filled = at & 63;
    pending_ |= value << filled;
    if (filled + width >= 64) {
      words_[at >> 6] = pending_;
      pending_ = value >> 1 >> (63 - filled);
    }
    at += width;
  }

  void end_word() { put(0, -at & 63); }

 private:
  u64* words_;
  u64 pending_ = 0;
};

// Writes what read_golomb reads.
template <class Sink>
void put_golomb(Sink& sink, u32 value, u32 order) {
  u32 zeros = bit_width((u64{value} >> order) + 1) - 1;
  sink.put(u64{1} << zeros, zeros + 1);
  sink.put(value - (low_mask(zeros) << order), zeros + order);
}

// Writes the differences of one group of an Ascending, which has from 1 to kGroup numbers.
template <class Sink>
Ascending::Group put_group(Sink& sink, const u64* numbers, u32 size) {
  auto difference = [&](u32 j) { return numbers[j] - numbers[0] - j; };
  u32 width = bit_width(difference(size - 1));
  Ascending::Group group{numbers[0], sink.at / 64 << 8 | width};
  for (u32 j = 0; j < size; ++j) sink.put(difference(j), width);
  sink.end_word();
  return group;
}

}  // namespace edgepack::cpu
