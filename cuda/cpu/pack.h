// Turns edges into records that sort into the order of the stored lists, and scatters them into ranges of rows.
// A record is `width` words: row << 32 | neighbour, and then what the columns are made from.
#pragma once

#include "ops/ids.h"

namespace edgepack::cpu {

// Finds keys' ranks during a build.
class Ranker {
 public:
  // Consecutive keys need no table.
  Ranker(u64 first, u32 size) : first_(first), size_(size) {}

  // Fills `table`, which starts on a cache line, has table_words() zeros, and must outlive the ranker.
  Ranker(const u64* sorted, u32 size, u32* table);
  static u64 table_words(const u64* sorted, u32 size);

  static constexpr u32 kBatch = 256;

  // Ranks up to kBatch ids from `begin` on, all at once so that their cache misses overlap. An unknown key gets kNone.
  void rank(const Ids& ids, u64 begin, u32 count, u32* ranks) const;

 private:
  // Keys with few gaps index the table. Others are hashed to a line, so that either costs about one cache miss.
  // Both hold the complements of ranks, so that an untouched zero reads as kNone.
  struct alignas(64) Line {
    static constexpr u32 kKeys = 5;
    u64 keys[kKeys];
    u32 ranks[kKeys], used;
  };

  static bool few_gaps(const u64* sorted, u32 size) { return sorted[size - 1] - sorted[0] < u64{4} * size; }
  Line* home(u64 key) const;
  Line* next(Line* line) const { return line + 1 == lines_ + size_ ? lines_ : line + 1; }

  u64 first_, size_;  // The size is that of the range of keys, or the number of lines.
  u32* direct_ = nullptr;
  Line* lines_ = nullptr;
};

// Writes the ids that `ranker` does not know, and returns how many they are.
u64 unknown_keys(Ids ids, const Ranker& ranker, u64* out);

constexpr u64 kUnknownKey = ~u64{0};

// Writes a record for each edge, followed with `mirror` by its reverse unless it is a loop. `extras` holds the other
// width - 1 words of each. Returns the number of records, or kUnknownKey.
u64 pack_edges(Ids rows, Ids neighbors, const Ranker& row_ranker, const Ranker& neighbor_ranker, bool mirror,
               const u64* extras, u32 width, u64* out);

constexpr u32 kMostBuckets = 256;

// Groups records by (row - first_row) >> shift, which is below `buckets`, keeping their order within each group.
// There are under 2^32 of them, of up to four words.
void scatter(const u64* records, u64 size, u32 width, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends);

}  // namespace edgepack::cpu
