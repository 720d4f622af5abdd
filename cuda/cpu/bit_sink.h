// Writing a stream of bits, or only counting them.
#pragma once

#include <algorithm>

#include "table/ascending.h"

namespace edgepack::cpu {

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

// Writes the differences of one group of a Packed or an Ascending, which has from 1 to kGroup numbers.
template <class Sink>
Packed::Group put_group(Sink& sink, const u64* numbers, u32 size, bool ascending) {
  u64 least = numbers[0], most = numbers[size - 1] - (size - 1);
  if (!ascending) least = *std::min_element(numbers, numbers + size), most = *std::max_element(numbers, numbers + size);
  u32 width = bit_width(most - least);
  Packed::Group group{least, sink.at / 64 << 8 | width};
  for (u32 j = 0; j < size; ++j) sink.put(numbers[j] - least - (ascending ? j : 0), width);
  sink.end_word();
  return group;
}

}  // namespace edgepack::cpu
