// The links that a batch starts from, as its hops see them.
//
// The links' ends are numbered in this order: the sources, the destinations, the negatives' sources, and the negatives'
// destinations. Triplets have no sources of their own.
// In a disjoint batch, each end's number is that of its tree.
#pragma once

#include "ops/pair_set.h"

namespace edgepack {

// The link that an end belongs to, where each link has k negatives.
EDGEPACK_HD u64 link_of_end(u64 end, u64 links, u32 k) {
  return end < 2 * links ? end % links : (end - 2 * links) % (links * k) / k;
}

struct SeedLinks {
  PairSet pairs;         // Each link's source and destination, if they are excluded at any time.
  PairSet excluded_ids;  // The edges that are excluded by id. Those of all relations are numbered through.
  const u32* ends;       // The index of each end.
  u32 count, k;          // The number of links, and of negatives for each.

  // Whether these are the ends of the link that the tree belongs to.
  EDGEPACK_HD bool is_own(u32 tree, u32 source, u32 destination) const {
    u64 link = link_of_end(tree, count, k);
    return ends[link] == source && ends[count + link] == destination;
  }
};

}  // namespace edgepack
