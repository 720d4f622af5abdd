// Chooses each centre's neighbours, decodes them, and lets each bid for a position.
//
// Without replacement the choice is Floyd's: draw j proposes a number up to top(j) = degree - fanout + j, and
// takes top(j) itself if an earlier draw took that number. Every subset is equally likely, at a cost that
// does not depend on the degree. The two draws below find the collisions in different ways, with the same
// result.
#pragma once

#include "ops/hop.h"

namespace edgepack {

constexpr u32 kNarrowFanout = 32;

struct Draw : Hop {
  EDGEPACK_HD Random random_of(u32 i) const { return random[hop][first_center() + i]; }
  EDGEPACK_HD bool may_collide(Row row) const { return !replace && row.degree > fanout; }
  EDGEPACK_HD u32 top(Row row, u32 j) const { return row.degree - fanout + j; }

  // The entry of its row that draw j takes, unless it collides.
  EDGEPACK_HD u32 propose(Random random, Row row, u32 j) const {
    if (replace) return random[j].below(row.degree);
    return row.degree > fanout ? random[j].below(top(row, j) + 1) : j;
  }

  // Edge e of this hop leads from its i-th centre to node `index`.
  EDGEPACK_HD void record(u32 e, u32 i, u32 index) const {
    center[first_edge() + e] = first_center() + i;
    drawn[e] = index;
    slots[e] = positions.insert(index, known() + e);
  }
};

// For a fanout of 1 to kNarrowFanout: compares each proposal with the earlier picks, across a warp on the
// GPU.
struct DrawNarrow : Draw {
  using Shape = Custom;
};

struct DrawByEdge : Draw {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return edges(); }
  EDGEPACK_HD u64 items() const { return centers(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }

  // For the centre whose edges start at `e`: the first draw to propose each number.
  EDGEPACK_HD Firsts proposers(u64 e) const { return {proposals + 4 * e, 2 * fanout}; }
};

struct Propose : DrawByEdge {
  EDGEPACK_HD void operator()(u64 i, u32 j, u64 e) const {
    Row row = rows[i];
    if (may_collide(row)) proposers(e - j).insert(propose(random_of(i), row, j), j);
  }
};

// For any fanout, an edge at a time.
struct DrawWide : DrawByEdge {
  // A number is taken if an earlier draw proposed it, or if it is top(q) of an earlier draw q that collided.
  // That q is uniform below j, so the chain is O(log fanout) long and needs no order among the draws.
  EDGEPACK_HD u32 pick(u64 i, u32 j, u64 e) const {
    Row row = rows[i];
    Random random = random_of(i);
    u32 proposal = propose(random, row, j);
    if (!may_collide(row)) return proposal;
    for (u32 q = j, number = proposal;; number = propose(random, row, q)) {
      if (proposers(e - j).find(number) < q) return top(row, j);
      if (number < top(row, 0) || number == top(row, q)) return proposal;
      q = number - top(row, 0);
    }
  }

  EDGEPACK_HD void operator()(u64 i, u32 j, u64 e) const { record(e, i, graph.lists.neighbor(rows[i], pick(i, j, e))); }
};

}  // namespace edgepack
