// node2vec: an edge's weight is multiplied by a bias, for how far it leads from the node before.
#pragma once

#include "ops/walk.h"

namespace edgepack {

// bias[kinds][kind] is a chance: that kind's bias over the largest in the set `kinds`. A row for each set keeps the
// ratio of two small biases when no edge has the huge third one.
struct Node2vecWalk : Walk {
  using u128 = unsigned __int128;

  enum Kind : u32 { kBack, kNear, kFar };
  static constexpr u32 kAllKinds = 7;

  EDGEPACK_HD u32 pick(const Graph&, const Walker& walker, Row row) const {
    Exits exits(graph, walker.at, row.degree, weighted);
    Random random = next_random(walker);
    if (exits.total == 0) return kNone;
    if (walker.previous == kNone) return exits.draw(random);

    // Rejection, for about as long as the scan would take. Either is exact, and so is one after the other.
    Row behind = graph.lists.row(walker.previous);
    for (u32 attempt = 0; attempt < 32 + row.degree / 2; ++attempt) {
      Random proposal = random[1][attempt], coin = proposal[0];
      u32 entry = exits.draw(proposal), next = graph.lists.neighbor(row, entry);
      bool if_near = happens(coin, bias[kAllKinds][kNear]), if_far = happens(coin, bias[kAllKinds][kFar]);
      if (next == walker.previous ? happens(coin, bias[kAllKinds][kBack])
          : if_near == if_far     ? if_near  // No need to search.
                                  : if_near == graph.lists.holds(behind, next))
        return entry;
    }
    return scan(exits, row, walker.previous, behind, random[2]);
  }

  // Weighs each kind of edge, draws a kind, and then draws one of its edges.
  EDGEPACK_HD u32 scan(const Exits& exits, Row row, u32 previous, Row behind, Random random) const {
    auto kind_of = [&](u32 rank) {
      u32 next = graph.lists.neighbor(row, exits.entry(rank));
      return next == previous ? kBack : graph.lists.holds(behind, next) ? kNear : kFar;
    };
    auto weight_of = [&](u32 rank) { return exits.before(rank + 1) - exits.before(rank); };

    u64 back = 0, near = 0;
    for (u32 rank = 0; rank < row.degree; ++rank) {
      Kind kind = kind_of(rank);
      if (kind == kBack) back += weight_of(rank);
      if (kind == kNear) near += weight_of(rank);
    }
    u64 far = exits.total - back - near;
    const u64* biases = bias[(back > 0) << kBack | (near > 0) << kNear | (far > 0) << kFar];
    u128 to_back = u128{back} * biases[kBack], to_near = to_back + u128{near} * biases[kNear];
    u128 point = below(random[0], to_near + u128{far} * biases[kFar]);
    Kind chosen = point < to_back ? kBack : point < to_near ? kNear : kFar;

    u64 rest = random[1].below64(chosen == kBack ? back : chosen == kNear ? near : far);
    u32 rank = 0;
    for (; rank + 1 < row.degree; ++rank) {
      u64 weight = kind_of(rank) == chosen ? weight_of(rank) : 0;
      if (rest < weight) break;
      rest -= weight;
    }
    return exits.entry(rank);
  }

  // Exactly uniform. Each round succeeds more often than not.
  static EDGEPACK_HD u128 below(Random random, u128 bound) {
    u128 mask = bound - 1;
    for (u32 shift = 1; shift < 128; shift *= 2) mask |= mask >> shift;
    for (u64 counter = 0;; counter += 2) {
      u128 point = (u128{random[counter].state} << 64 | random[counter + 1].state) & mask;
      if (point < bound) return point;
    }
  }
};

}  // namespace edgepack
