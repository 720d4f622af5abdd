// Chooses uniformly among each centre's edges. A plain step decodes them and lets each bid for a position at
// once; any other leaves them as picks.
//
// Without replacement the choice is Floyd's: draw j proposes a number up to top(j) = degree - fanout + j, and
// takes top(j) itself if an earlier draw took that number. Every subset is equally likely, at a cost that does
// not depend on the degree. The draws here and in cpu/hop.h find collisions in different ways, with one result.
#pragma once

#include "ops/hop.h"

namespace edgepack {

constexpr u32 kNarrowFanout = 32;

struct Draw : Hop {
  // The centres, or none if the step has overflowed.
  EDGEPACK_HD u32 drawing() const { return picked() ? centers() : 0; }
  EDGEPACK_HD Random random_of(u32 i) const { return ledger.random()[draws][first_center() + i]; }

  // Its degree is the number of edges to choose from.
  EDGEPACK_HD Row row_of(u32 i) const { return choices ? Row{0, choices[i].count, 0} : rows[i]; }
  EDGEPACK_HD bool may_collide(Row row) const { return !replace && row.degree > fanout; }
  EDGEPACK_HD u32 top(Row row, u32 j) const { return row.degree - fanout + j; }

  // What draw j takes, unless it collides.
  EDGEPACK_HD u32 propose(Random random, Row row, u32 j) const {
    if (replace) return random[j].below(row.degree);
    return row.degree > fanout ? random[j].below(top(row, j) + 1) : j;
  }

  EDGEPACK_HD void take(u32 e, u32 i, Row row, u32 pick) const {
    if (choices)
      picks[e] = {i, pick};
    else
      record(e, i, graph.lists.neighbor(row, pick));
  }

  // Edge e of this step leads from its i-th centre to node `index`.
  EDGEPACK_HD void record(u32 e, u32 i, u32 index) const {
    out.center[first_edge() + e] = first_center() + i;
    drawn[e] = index;
    if (!to.trees) slots[e] = to.positions.insert(index, known() + e);
  }
};

// For a fanout of 1 to kNarrowFanout: compares each proposal with the earlier picks, across a warp on the GPU.
struct DrawNarrow : Draw {
  using Shape = Custom;
};

struct DrawByEdge : Draw {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return picked(); }
  EDGEPACK_HD u64 items() const { return centers(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }

  // For the centre whose edges start at `e`: the first draw to propose each number.
  EDGEPACK_HD Firsts proposers(u64 e) const { return {reinterpret_cast<u32*>(spare + 2 * e), 2 * fanout}; }
};

// Sized on the device, since the host's bound may be far above the real size.
struct ClearProposals : Hop {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return 2 * u64{picked()}; }
  EDGEPACK_HD void operator()(u64 i) const { spare[i] = ~u64{0}; }
};

struct Propose : DrawByEdge {
  EDGEPACK_HD void operator()(u64 i, u32 j, u64 e) const {
    Row row = row_of(i);
    if (may_collide(row)) proposers(e - j).insert(propose(random_of(i), row, j), j);
  }
};

// For any fanout; on the GPU, an edge at a time.
struct DrawWide : DrawByEdge {
  // A number is taken if an earlier draw proposed it, or if it is top(q) of an earlier draw q that collided.
  // That q is uniform below j, so the chain is O(log fanout) long and needs no order among the draws.
  EDGEPACK_HD u32 pick(u64 i, Row row, u32 j, u64 e) const {
    Random random = random_of(i);
    u32 proposal = propose(random, row, j);
    if (!may_collide(row)) return proposal;
    for (u32 q = j, number = proposal;; number = propose(random, row, q)) {
      if (proposers(e - j).find(number) < q) return top(row, j);
      if (number < top(row, 0) || number == top(row, q)) return proposal;
      q = number - top(row, 0);
    }
  }

  EDGEPACK_HD void operator()(u64 i, u32 j, u64 e) const {
    Row row = row_of(i);
    take(e, i, row, pick(i, row, j, e));
  }
};

}  // namespace edgepack
