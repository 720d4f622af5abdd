// Finds the Golomb order that codes a set of numbers in the fewest bits.
#pragma once

#include "cpu/bit_sink.h"

namespace edgepack::cpu {

// A number's length under any order follows from its width and from where its leading ones end, so those two are all
// that is counted.
class GolombChoice {
 public:
  struct Best {
    u64 bits;
    u32 order;
  };

  void add(u32 value, u64 times = 1) {
    u32 width = bit_width(value);
    counts_[width][bit_width(~u64{value} & low_mask(width))] += times;
  }

  void add(const GolombChoice& other) {
    for (u32 width = 0; width <= 32; ++width)
      for (u32 tail = 0; tail <= width; ++tail) counts_[width][tail] += other.counts_[width][tail];
  }

  Best best() const {
    Best best{~u64{0}, 0};
    for (u32 order = 0; order <= 32; ++order) {
      u64 bits = 0;
      for (u32 width = 0; width <= 32; ++width)
        for (u32 tail = 0; tail <= width; ++tail) {
          BitCounter one;
          put_golomb(one, low_mask(width) ^ low_mask(tail), order);
          bits += one.at * counts_[width][tail];
        }
      if (bits < best.bits) best = {bits, order};
    }
    return best;
  }

 private:
  u64 counts_[33][33] = {};
};

}  // namespace edgepack::cpu
