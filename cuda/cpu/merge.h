// Merges a run of stored rows with the changes to them. Both are sorted, so this is one pass.
#pragma once

#include <stdexcept>

#include "target.h"

namespace edgepack::cpu {

// Rows of the old table, in its own indices.
struct OldRows {
  u32 first, count;
  const u32* degrees;
  const u32* neighbors;
  const bool* expired;  // For each edge, or null if none has.
};

// Edges are pairs, row << 32 | neighbour, in the new table's indices.
struct RowChanges {
  // The new index of each old one, or kNone for a node that goes. They keep their order. Null if none changes.
  const u32 *row_map, *neighbor_map;
  const u64 *removed, *removed_end;
  const u64 *added, *added_end;
  bool dedupe;
};

class Merge {
 public:
  // `sources` may be null. It gets each pair's place among the old edges, or after those, among the added ones.
  Merge(const RowChanges& changes, u64* pairs, u64* sources) : changes_(changes), pairs_(pairs), sources_(sources) {}

  // Returns the number of pairs.
  u64 run(const OldRows& old) {
    for (u32 i = 0; i < old.count; ++i) next_source_ += old.degrees[i];
    u64 edge = 0;
    for (u32 i = 0; i < old.count; edge += old.degrees[i++]) {
      u32 row = changes_.row_map ? changes_.row_map[old.first + i] : old.first + i;
      if (row != kNone) take_row(old, u64{row} << 32, edge, edge + old.degrees[i]);
    }
    add_before(kEnd);
    return size_;
  }

  // How many of the added edges equal a stored one, or one that was added before.
  u64 repeats() const { return repeats_; }

 private:
  static constexpr u64 kEnd = ~u64{0};  // No index is kNone, so every pair is below this.

  void take_row(const OldRows& old, u64 row, u64 edge, u64 end) {
    // The compiler knows that no store changes these copies, and keeps them in registers.
    const u32 *const neighbors = old.neighbors, *const map = changes_.neighbor_map;
    const bool* const expired = old.expired;
    u64 *const pairs = pairs_, *const sources = sources_;
    u64 size = size_, next_change = 0;
    for (u32 last = 0; edge < end; last = neighbors[edge++]) {
      // Loading does not check this, and the encoders rely on it.
      if (neighbors[edge] < last) throw std::invalid_argument("a list is not sorted");
      u32 neighbor = map ? map[neighbors[edge]] : neighbors[edge];
      if (neighbor == kNone || (expired && expired[edge])) continue;
      u64 pair = row | neighbor;
      if (pair >= next_change) {
        size_ = size, add_before(pair), size = size_;
        u64 removal = removal_from(pair);
        next_change = lesser(removal, changes_.added < changes_.added_end ? *changes_.added : kEnd);
        if (removal == pair) continue;
      }
      if (sources) sources[size] = edge;
      pairs[size++] = pair;
    }
    size_ = size;
  }

  // An added edge comes after the stored ones that it equals.
  void add_before(u64 limit) {
    for (; changes_.added < changes_.added_end && *changes_.added < limit; ++changes_.added, ++next_source_) {
      bool is_repeat = size_ && pairs_[size_ - 1] == *changes_.added;
      repeats_ += is_repeat;
      if (is_repeat && changes_.dedupe) continue;
      if (sources_) sources_[size_] = next_source_;
      pairs_[size_++] = *changes_.added;
    }
  }

  // The first removed pair that is not below `pair`.
  u64 removal_from(u64 pair) {
    while (changes_.removed < changes_.removed_end && *changes_.removed < pair) ++changes_.removed;
    return changes_.removed < changes_.removed_end ? *changes_.removed : kEnd;
  }

  RowChanges changes_;
  u64 *pairs_, *sources_;
  u64 size_ = 0, next_source_ = 0, repeats_ = 0;
};

}  // namespace edgepack::cpu
