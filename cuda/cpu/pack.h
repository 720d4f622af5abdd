// Turns edges into records that sort into the order of the stored lists, and deals them into ranges of rows.
// A record is `width` words: row << 32 | neighbour, and then what the columns are made from.
#pragma once

#include "ops/ids.h"

namespace edgepack::cpu {

// Finds keys' ranks during a build.
class Ranker {
 public:
  // For the keys first, first + 1, ...
  Ranker(u64 first, u32 size) : first_(first), size_(size) {}

  // Fills `slots`, of which there are more than keys: indexed by the key where the keys' range fits, else hashed.
  // Both arrays must outlive the ranker.
  Ranker(const u64* sorted, u32 size, u32* slots, u64 slot_count);

  static constexpr u32 kBatch = 256;

  // The ranks of up to kBatch ids from `begin` on, whose cache misses overlap. kNone for an unknown key.
  void rank(const Ids& ids, u64 begin, u32 count, u32* ranks) const;

 private:
  // A hashed slot holds a rank, and in the bits that it leaves free a tag, which spares most comparisons of keys.
  u64 home(u64 hash) const { return multiply_high(hash, slot_count_); }
  u32 tag(u64 hash) const { return hash & ~rank_mask_; }
  u64 next(u64 slot) const { return slot + 1 == slot_count_ ? 0 : slot + 1; }
  u32 candidate(u64& slot, u64 hash) const;

  u64 first_;
  u32 size_, rank_mask_ = 0;
  const u64* sorted_ = nullptr;  // Only if hashed.
  const u32* slots_ = nullptr;
  u64 slot_count_ = 0;
};

// Writes the ids that `ranker` does not know, and returns how many they are.
u64 unknown_keys(Ids ids, const Ranker& ranker, u64* out);

constexpr u64 kUnknownKey = ~u64{0};

// A record for each edge, followed with `mirror` by its reverse unless it is a loop. `extras` holds the other
// width - 1 words of each. Returns the number of records, or kUnknownKey.
u64 pack_edges(Ids rows, Ids neighbors, const Ranker& row_ranker, const Ranker& neighbor_ranker, bool mirror,
               const u64* extras, u32 width, u64* out);

// Groups records by (row - first_row) >> shift, which is below `buckets`, keeping their order within each group.
void deal(const u64* records, u64 size, u32 width, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends);

}  // namespace edgepack::cpu
