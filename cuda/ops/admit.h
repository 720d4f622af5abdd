// Turns a step's picks into edges: drops those that a filter forbids, decodes the rest, and lets them bid.
#pragma once

#include "ops/draw.h"

namespace edgepack {

struct Picked : Draw {
  EDGEPACK_HD u64 size() const { return picked(); }
  EDGEPACK_HD u32 index(Pick pick) const { return from.indices[first_center() + pick.center]; }

  // A step that looks at neither weights nor times chooses among entries directly.
  EDGEPACK_HD u32 entry(Pick pick) const {
    if (!graph.order || !(weighted || temporal)) return pick.choice;
    return graph.entry(index(pick), choices[pick.center].begin + pick.choice);
  }
};

struct Filtered : Picked {
  // Whether is_link(source, destination) holds for a pick's edge, read in the ways that the filter says.
  template <class IsLink>
  EDGEPACK_HD bool joins(Pick pick, IsLink is_link) const {
    u32 center = index(pick), neighbor = graph.lists.neighbor(rows[pick.center], entry(pick));
    return (filter & kCenterIsSource && is_link(center, neighbor)) ||
           (filter & kCenterIsDestination && is_link(neighbor, center));
  }
};

// Drops the picks for kOwnTime, before Keep. As a part of Keep, it would make that kernel spill.
struct DropOwnLinks : Filtered {
  using Shape = Map;

  EDGEPACK_HD void operator()(u64 p) const {
    Pick pick = picks[p];
    u32 tree = from.trees[first_center() + pick.center];
    if (!joins(pick, [&](u32 source, u32 destination) { return links.is_own(tree, source, destination); })) return;
    u64 code = graph.times.get(graph.times.row(index(pick)), choices[pick.center].begin + pick.choice);
    // No edge that was picked is later than its seed, so this is a test of equality.
    if (seed_times[tree].is_at_most(Time::decode(code, time_kind))) picks[p].center = kNone;
  }
};

struct Keep : Filtered {
  using Shape = Scan;

  EDGEPACK_HD Prefix<u32> prefix() const { return ranks; }

  EDGEPACK_HD u32 operator()(u64 p) const {
    Pick pick = picks[p];
    if (filter & kOwnTime) return pick.center != kNone;
    bool drop = joins(pick, [&](u32 source, u32 destination) { return links.pairs.holds(source, destination); });
    if (drop) picks[p].center = kNone;
    return !drop;
  }

  EDGEPACK_HD void finish(u32 total) const { ledger.cells[cells.last_edge] = u64{first_edge()} + total; }
};

struct Admit : Picked {
  using Shape = Map;

  EDGEPACK_HD u32 edge_of(u64 p) const { return filter ? ranks[p] : p; }

  // Returns the pick's entry.
  EDGEPACK_HD u32 identify(u64 p, Pick pick) const {
    u32 found = entry(pick);
    if (out.ids) out.ids[first_edge() + edge_of(p)] = graph.edge_ids.get(graph.edge_ids.row(index(pick)), found);
    return found;
  }

  EDGEPACK_HD void operator()(u64 p) const {
    if (Pick pick = picks[p]; pick.center != kNone)
      record(edge_of(p), pick.center, graph.lists.neighbor(rows[pick.center], identify(p, pick)));
  }
};

// A bid in a disjoint batch is compared with other edges' trees, so it waits until all have been recorded.
struct BidInTrees : Hop {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return edges(); }

  EDGEPACK_HD void operator()(u64 e) const {
    u32 old = known();
    const u32* center = out.center + first_edge();
    u32 tree = from.trees[center[e]];
    slots[e] = to.positions.insert_in(tree, drawn[e], old + e, [&](u32 place) {
      return tree == (place < old ? to.trees[place] : from.trees[center[place - old]]);
    });
  }
};

}  // namespace edgepack
