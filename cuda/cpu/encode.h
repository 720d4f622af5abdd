// Encodes ascending numbers and lists.
#pragma once

#include <mutex>

#include "cpu/rows.h"
#include "table/lists.h"

namespace edgepack::cpu {

// The words of differences that `keys`, strictly ascending, need, padding included.
u64 measure_keys(const u64* keys, u64 size);
// Returns the words of differences written, which are at most `size`. The padding is left to the caller.
u64 encode_keys(const u64* keys, u64 size, Ascending::Group* groups, u64* differences);

// Finds the Golomb order that codes a set of numbers in the fewest bits. A number's length under any order
// follows from its width and from where its leading ones end, so those two are all that is counted.
class GolombChoice {
 public:
  struct Best {
    u64 bits;
    u32 order;
  };

  void add(u32 value);
  void add(const GolombChoice& other);
  Best best() const;

 private:
  u64 counts_[33][33] = {};
};

// Chooses a relation's coding from all its slabs, which any threads may add in any order.
class ListSurvey {
 public:
  u64 max_degree = 0;  // The lists cannot be written if this passes 32 bits.

  void add(const Rows& rows);
  // Neighbours are below `targets`.
  ListCoding coding(u32 targets) const;

 private:
  std::mutex mutex_;
  GolombChoice degree_, absolute_, relative_;
};

// As Rows::write.
u64 write_lists(const Rows& rows, ListCoding coding, u64* starts, u64* bits);

}  // namespace edgepack::cpu
