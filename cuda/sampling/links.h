// Starts a batch from links. FindLinkEnds looks their ends up, and sampling/negatives.h draws the negatives. Then each
// distinct end gets one position, a node type at a time, in the way that sampling/positions.h gives them to neighbours.
#pragma once

#include "ops/node_draw.h"
#include "ops/operation.h"
#include "ops/prefix.h"
#include "ops/times.h"
#include "sampling/counters.h"
#include "sampling/nodes.h"
#include "sampling/seed_links.h"
#include "table/graph.h"

namespace edgepack {

enum Side : u32 { kSources = 1, kDestinations = 2 };

// Each of these has an entry for every end, numbered as sampling/seed_links.h says.
struct LinkEnds {
  u32* indices;
  u32* slots;  // Its slot in the map of positions.
  u32* positions;
  Prefix<u32> ranks;  // How many earlier ends are the first appearance of their node.
};

struct Links {
  BatchStatus* status;
  Graph graph;
  Ids src, dst;
  Times times;
  Time* seed_times;  // The time of each end. It is null unless the batch is temporal.
  PairSet excluded;  // It has no slots unless seed edges are excluded at any time.
  NodeDraw source_draw, destination_draw;
  u32 k;
  bool triplet, true_only, incoming, one_type;
  bool tries_all;    // If this is false, DrawNegatives stops early once one negative has failed.
  const u32* found;  // The negatives' destinations, if a scan has found them; otherwise null.

  LinkEnds ends;

  // The node type whose ends are being given positions, and the Side flags of those ends.
  Nodes nodes;
  u32 sides;
  u64* seed_count;

  EDGEPACK_HD u64 links() const { return src.size; }
  EDGEPACK_HD u64 negatives() const { return links() * k; }
  EDGEPACK_HD u64 count() const { return 2 * links() + (triplet ? 1 : 2) * negatives(); }
  EDGEPACK_HD u64 link_of(u64 end) const { return link_of_end(end, links(), k); }
  // The index of negative j's destination.
  EDGEPACK_HD u32& negative(u64 j) const { return ends.indices[count() - negatives() + j]; }
  // The caller's key for an end, which must not be a negative's.
  EDGEPACK_HD u64 key(u64 end) const { return end < links() ? src[end] : dst[end - links()]; }
  // Whether an end is of the node type that is being given positions.
  EDGEPACK_HD bool placing(u64 end) const {
    bool source = end < links() || (end >= 2 * links() && end < count() - negatives());
    return sides & (source ? kSources : kDestinations);
  }
};

struct FindLinkEnds : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return 2 * links(); }

  EDGEPACK_HD void operator()(u64 end) const {
    bool is_destination = end >= links();
    ends.indices[end] = (is_destination != incoming ? graph.targets : graph.keys).index(key(end));
    if (ends.indices[end] == kNone) status->refuse(u64{is_destination} << kInputShift | link_of(end));
  }
};
EDGEPACK_OPERATION(FindLinkEnds);

struct InsertLinkEnds : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return count(); }

  EDGEPACK_HD void operator()(u64 end) const {
    if (!placing(end)) return;
    u64 link = link_of(end);
    if (seed_times && (seed_times[end] = times[link]).is_nan()) atomic_min(&status->bad_time, link);
    if (ends.indices[end] == kNone) return;
    ends.slots[end] = nodes.insert(ends.indices[end], end, end);
    if (excluded.slots && end == link) excluded.insert(ends.indices[end], ends.indices[links() + end]);
  }
};
EDGEPACK_OPERATION(InsertLinkEnds);

struct RankLinkEnds : Links {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return count(); }
  EDGEPACK_HD Prefix<u32> prefix() const { return ends.ranks; }

  EDGEPACK_HD u32 operator()(u64 end) const {
    if (!placing(end)) return 0;
    return (ends.positions[end] = ends.indices[end] == kNone ? end : nodes.positions.at(ends.slots[end])) == end;
  }

  EDGEPACK_HD void finish(u32 total) const { *seed_count = total; }
};
EDGEPACK_OPERATION(RankLinkEnds);

struct PlaceLinkEnds : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return count(); }

  EDGEPACK_HD void operator()(u64 end) const {
    if (!placing(end)) return;
    u32 first = ends.positions[end], position = ends.positions[end] = ends.ranks[first];
    if (first != end) return;
    nodes.indices[position] = ends.indices[end];
    if (nodes.trees) nodes.trees[position] = end;
    if (ends.indices[end] != kNone)
      nodes.positions.at(ends.slots[end]) = position;
    else if (end < 2 * links())
      nodes.unknown_keys[position] = key(end);
  }
};
EDGEPACK_OPERATION(PlaceLinkEnds);

}  // namespace edgepack
