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

// The inputs that a fault can name. The excluded ids of relation r have the number kExcludedIds + r.
enum LinkInput : u32 { kSourceKeys, kDestinationKeys, kNegativeKeys, kExcludedIds };

// The caller's own negatives: for each link a row of k keys. Binary ones have two such matrices, the sources' first.
struct GivenNegatives {
  Ids row;  // The first row. Its size is 0 if the negatives are drawn.
  i64 pitch, side_pitch;

  EDGEPACK_HD explicit operator bool() const { return row.size; }

  EDGEPACK_HD u64 key(u32 number, u32 links) const {
    u32 k = row.size, side = number / k / links, link = number / k % links;
    return Ids{row.data + side * side_pitch + link * pitch, row.stride, k, row.width}[number % k];
  }
};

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
  GivenNegatives given;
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
  // The ends for which the caller has given keys come first.
  EDGEPACK_HD u64 given_ends() const { return given ? count() : 2 * links(); }
  EDGEPACK_HD u64 key(u64 end) const {
    return end < links() ? src[end] : end < 2 * links() ? dst[end - links()] : given.key(end - 2 * links(), links());
  }
  EDGEPACK_HD bool is_source(u64 end) const {
    return end < links() || (end >= 2 * links() && end < count() - negatives());
  }
  // Whether an end is of the node type that is being given positions.
  EDGEPACK_HD bool placing(u64 end) const { return sides & (is_source(end) ? kSources : kDestinations); }
};

struct FindLinkEnds : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return given_ends(); }

  EDGEPACK_HD void operator()(u64 end) const {
    ends.indices[end] = (is_source(end) == incoming ? graph.targets : graph.keys).index(key(end));
    u64 input = end < links() ? kSourceKeys : end < 2 * links() ? kDestinationKeys : kNegativeKeys;
    if (ends.indices[end] == kNone) status->refuse(input << kInputShift | (end - input * links()));
  }
};
EDGEPACK_OPERATION(FindLinkEnds);

// Fills the set of the ids that one relation and its reverse must hide. An id of -1 is padding.
struct InsertExcludedIds {
  using Shape = Map;

  Ids ids;
  u64 first_id, num_inputs;
  u32 relation;
  PairSet excluded;
  BatchStatus* status;

  EDGEPACK_HD u64 size() const { return ids.size; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (u64 id = ids[i]; id < num_inputs)
      excluded.insert_word(first_id + id);
    else if (id != ~u64{0})
      status->refuse(u64{kExcludedIds + relation} << kInputShift | i);
  }
};
EDGEPACK_OPERATION(InsertExcludedIds);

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
    else  // A negative that was not found has no key.
      nodes.unknown_keys[position] = end < given_ends() ? key(end) : 0;
  }
};
EDGEPACK_OPERATION(PlaceLinkEnds);

}  // namespace edgepack
