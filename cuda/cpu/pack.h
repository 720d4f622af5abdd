// Turns pairs of keys into single words that sort into the order of the stored lists.
#pragma once

#include <vector>

#include "ops/ids.h"

namespace edgepack::cpu {

// Finds a key's rank during a build. A directory over the keys' top bits leaves about one key to search.
class Ranker {
 public:
  // `sorted` is null for the keys first, first + 1, ...; otherwise it must outlive the ranker.
  Ranker(const u64* sorted, u64 first, u32 size);

  // kNone for an unknown key.
  u32 operator()(u64 key) const;

 private:
  const u64* sorted_;
  u64 first_;
  u32 size_, shift_ = 0;
  std::vector<u32> directory_;
};

// Stands where a loop's mirror image would, and sorts after every edge.
constexpr u64 kNoEdge = ~u64{0};

// out[i] = rank(rows[i]) << 32 | rank(neighbors[i]); with `mirror`, out[size + i] is the reverse edge.
// Returns the first i with an unknown key, or the number of edges.
u64 pack_edges(Ids rows, Ids neighbors, const Ranker& row_rank, const Ranker& neighbor_rank, bool mirror, u64* out,
               int threads) noexcept;

}  // namespace edgepack::cpu
