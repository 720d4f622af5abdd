// Stage two of a step: turning picks into edges. It drops the edges that are excluded, and reads the neighbours and the
// edge ids of the rest. It does not know how they were chosen.
#pragma once

#include "ops/position_map.h"
#include "sampling/choose.h"
#include "sampling/seed_links.h"

namespace edgepack {

// What stage one leaves.
struct Picks {
  Pick* items;
  Place place;
  DeviceCount size;
  const Row* rows;  // By centre.
};

// What this stage leaves. The step's edges are the items [begin, end) of their relation's arrays.
struct DecodedEdges {
  u32* centers;  // The relation's array of the centres' positions.
  u64* ids;      // The relation's array of edge ids, or null.
  DeviceCount begin, end;
  u32* neighbors;  // The index of each edge's neighbour. This array holds only the step's edges.

  EDGEPACK_HD u32 size() const { return end.get() - begin.get(); }
};

// Stage three starts by inserting each neighbour into the map of positions. Doing that while the neighbour is still in
// a register saves a pass, so whoever writes an edge may be asked to.
struct EarlyInsert {
  PositionMap map;
  u32* slots;  // It is null if nothing is to be inserted.
  DeviceCount known;

  EDGEPACK_HD void operator()(u32 edge, u32 neighbor) const { slots[edge] = map.insert(neighbor, known.get() + edge); }
};

struct EdgeWriter {
  DecodedEdges edges;
  EarlyInsert insert;

  EDGEPACK_HD void write(u32 edge, u32 center_position, u32 neighbor) const {
    edges.centers[edges.begin.get() + edge] = center_position;
    edges.neighbors[edge] = neighbor;
    if (insert.slots) insert(edge, neighbor);
  }

  // Reads the edge at `place` among `of`, with its id if the batch has ids, and writes it.
  EDGEPACK_HD void decode(u32 edge, u32 center_position, const NodeEdges& of, Place kind, u32 place) const {
    u32 entry = of.entry(kind, place), neighbor = of.graph.lists.neighbor(of.row, entry);
    if (edges.ids) edges.ids[edges.begin.get() + edge] = of.id(kind, place, entry, neighbor);
    write(edge, center_position, neighbor);
  }
};

struct Decoding {
  Graph graph;
  Frontier centers;
  Picks picks;

  EDGEPACK_HD u64 size() const { return picks.size.get(); }

  EDGEPACK_HD NodeEdges edges_of(Pick pick) const {
    return {graph, centers.index(pick.center), picks.rows[pick.center]};
  }

  EDGEPACK_HD u32 entry_of(Pick pick) const {
    return picks.place == Place::kRank && graph.order ? edges_of(pick).entry(Place::kRank, pick.place) : pick.place;
  }
};

// A step drops the edges that join the ends of a seed link, where its centres are the ends named here. With kOwnTime, a
// tree loses only its own link, and only the edges at that link's time, or all of them if they have no time of their
// own. With kById, the step also drops the edges whose ids the caller has named.
enum ExclusionFlag : u32 { kCenterIsSource = 1, kCenterIsDestination = 2, kOwnTime = 4, kById = 8 };

struct Exclusion {
  u32 flags;  // With none, nothing is dropped.
  SeedLinks links;
  u64 first_id;  // What is added to this relation's ids in `links.excluded_ids`.

  // Whether `is_link(source, destination)` holds for an edge, read in the ways that the flags say.
  template <class IsLink>
  EDGEPACK_HD bool joins(u32 center, u32 neighbor, IsLink is_link) const {
    return (flags & kCenterIsSource && is_link(center, neighbor)) ||
           (flags & kCenterIsDestination && is_link(neighbor, center));
  }
};

struct Excluding : Decoding {
  Exclusion exclusion;

  template <class IsLink>
  EDGEPACK_HD bool joins(Pick pick, IsLink is_link) const {
    u32 center = centers.index(pick.center), neighbor = graph.lists.neighbor(picks.rows[pick.center], entry_of(pick));
    return exclusion.joins(center, neighbor, is_link);
  }
};

// Marks the picks that kOwnTime drops. As a part of ExcludeLinks, it would make that kernel spill.
struct ExcludeOwnLinks : Excluding {
  using Shape = Map;

  TimeLimit time;

  EDGEPACK_HD void operator()(u64 number) const {
    Pick pick = picks.items[number];
    u32 tree = centers.tree(pick.center);
    if (!joins(pick, [&](u32 source, u32 target) { return exclusion.links.is_own(tree, source, target); })) return;
    // No picked edge is later than its seed, so one that is not earlier has the seed's time.
    if (!time || graph.times.source == TimeSource::kNeighbor ||
        time.by_tree[tree].is_at_most(Time::decode(edges_of(pick).time_code(pick.place), time.stored_kind)))
      picks.items[number].center = kNone;
  }
};
EDGEPACK_OPERATION(ExcludeOwnLinks);

// Marks the picks that kById drops.
struct ExcludeIds : Excluding {
  using Shape = Map;

  EDGEPACK_HD void operator()(u64 number) const {
    Pick pick = picks.items[number];
    if (pick.center == kNone) return;
    NodeEdges edges = edges_of(pick);
    u32 entry = edges.entry(picks.place, pick.place);
    u64 id = edges.id(picks.place, pick.place, entry, graph.lists.neighbor(edges.row, entry));
    if (exclusion.links.excluded_ids.holds_word(exclusion.first_id + id)) picks.items[number].center = kNone;
  }
};
EDGEPACK_OPERATION(ExcludeIds);

// Marks the picks that are dropped, unless one of the two operations above has, and numbers the rest.
struct ExcludeLinks : Excluding {
  using Shape = Scan;

  Prefix<u32> kept;
  DeviceCount first_edge;
  StepCounts* counts;

  EDGEPACK_HD Prefix<u32> prefix() const { return kept; }

  EDGEPACK_HD u32 operator()(u64 number) const {
    Pick pick = picks.items[number];
    bool hides_any_time = exclusion.flags & (kCenterIsSource | kCenterIsDestination) && !(exclusion.flags & kOwnTime);
    if (pick.center == kNone || !hides_any_time) return pick.center != kNone;
    bool excluded = joins(pick, [&](u32 source, u32 target) { return exclusion.links.pairs.holds(source, target); });
    if (excluded) picks.items[number].center = kNone;
    return !excluded;
  }

  EDGEPACK_HD void finish(u32 total) const { counts->edges_end = u64{first_edge.get()} + total; }
};
EDGEPACK_MIN_BLOCKS(ExcludeLinks, 4);
EDGEPACK_OPERATION(ExcludeLinks);

struct DecodePicks : Decoding {
  using Shape = Map;

  Prefix<u32> kept;  // Its arrays are null unless ExcludeLinks has run.
  EdgeWriter out;

  EDGEPACK_HD u32 edge_of(u64 number) const { return kept.within ? kept[number] : number; }

  EDGEPACK_HD void operator()(u64 number) const {
    Pick pick = picks.items[number];
    if (pick.center == kNone) return;
    out.decode(edge_of(number), centers.position(pick.center), edges_of(pick), picks.place, pick.place);
  }
};
EDGEPACK_OPERATION(DecodePicks);

}  // namespace edgepack
