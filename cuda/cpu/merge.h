// The two passes over rows that an update makes: merging decoded ones with their changes, and joining encoded ones.
#pragma once

#include "target.h"

namespace edgepack::cpu {

// Rows of the old table, in its own indices.
struct OldRows {
  u32 first, count;
  const u32* degrees;
  const u32* neighbors;
  const bool* expired;  // For each edge, or null if none has.
};

// Edges are sorted pairs, row << 32 | neighbour, in the new table's indices.
struct RowChanges {
  // The new index of each old one, or kNone for a node that goes. They keep their order. Null if none changes.
  const u32 *row_map, *neighbor_map;
  const u64 *removed, *removed_end;
  const u64 *added, *added_end;
  bool dedupe;
};

struct Merged {
  u64 size;
  u64 repeats;  // How many of the added edges equal a stored one, or one that was added before.
};

// `sources` may be null. It gets each pair's place among the old edges, or after those, among the added ones.
// Throws std::invalid_argument if an old list is not sorted.
Merged merge_rows(const OldRows& old, const RowChanges& changes, u64* pairs, u64* sources);

// Row i is bits [starts[i], starts[i + 1]). One more word than those must be readable.
struct EncodedRows {
  const u64* starts;
  const u64* bits;
};

// Writes each of `count` rows from `fresh` where `is_fresh`, and otherwise from `old`. Returns the number of words.
u64 splice_rows(EncodedRows old, EncodedRows fresh, const bool* is_fresh, u32 count, u64* starts, u64* bits);

}  // namespace edgepack::cpu
