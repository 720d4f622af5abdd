// Starts a batch from links: FindLinks, the draws of ops/negatives.h, and then for each of their node types BidLinks,
// RankLinks and PlaceLinks, which give each distinct end one position.
#pragma once

#include "ops/batch.h"
#include "ops/node_draw.h"
#include "ops/prefix.h"
#include "ops/seed_links.h"

namespace edgepack {

enum Side : u32 { kSources = 1, kDestinations = 2 };

struct Links {
  Ledger ledger;
  Opening opening;
  Graph graph;
  Ids src, dst;
  Times times;
  Time* seed_times;  // By end. Null unless temporal.
  PairSet excluded;  // Has no slots unless seed edges are excluded at any time.
  NodeDraw source_draw, destination_draw;
  u32 k;
  bool triplet, true_only, incoming, one_type;
  bool persist;        // DrawNegatives goes on after one of its draws has failed.
  const u32* settled;  // The negatives' destinations, if they are known already.

  // For each end.
  u32* ends;  // Its index.
  u32* slots;
  u32* positions;
  Prefix<u32> ranks;

  // The node type being placed.
  Nodes nodes;
  u32 sides, cell, tally;

  EDGEPACK_HD u64 links() const { return src.size; }
  EDGEPACK_HD u64 negatives() const { return links() * k; }
  EDGEPACK_HD u64 count() const { return 2 * links() + (triplet ? 1 : 2) * negatives(); }
  EDGEPACK_HD u64 link_of(u64 end) const { return link_of_end(end, links(), k); }
  EDGEPACK_HD u32& negative(u64 j) const { return ends[count() - negatives() + j]; }            // Its destination.
  EDGEPACK_HD u64 key(u64 end) const { return end < links() ? src[end] : dst[end - links()]; }  // Not of a negative.
  EDGEPACK_HD bool placing(u64 end) const {
    bool source = end < links() || (end >= 2 * links() && end < count() - negatives());
    return sides & (source ? kSources : kDestinations);
  }
};

struct FindLinks : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return 2 * links() + 1; }

  EDGEPACK_HD void operator()(u64 end) const {
    if (end == 2 * links()) return opening(ledger);
    bool is_destination = end >= links();
    ends[end] = (is_destination != incoming ? graph.targets : graph.keys).index(key(end));
    if (ends[end] == kNone) ledger.status->refuse(u64{is_destination} << kInputShift | link_of(end));
  }
};

struct BidLinks : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return count(); }

  EDGEPACK_HD void operator()(u64 end) const {
    if (!placing(end)) return;
    u64 link = link_of(end);
    if (seed_times && (seed_times[end] = times[link]).is_nan()) atomic_min(&ledger.status->bad_time, link);
    if (ends[end] == kNone) return;
    slots[end] = nodes.enter(ends[end], end, end);
    if (excluded.slots && end == link) excluded.insert(ends[end], ends[links() + end]);
  }
};

struct RankLinks : Links {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return count(); }
  EDGEPACK_HD Prefix<u32> prefix() const { return ranks; }

  EDGEPACK_HD u32 operator()(u64 end) const {
    if (!placing(end)) return 0;
    return (positions[end] = ends[end] == kNone ? end : nodes.positions.place(slots[end])) == end;
  }

  EDGEPACK_HD void finish(u32 total) const { ledger.cells[cell] = ledger.tallies[tally] = total; }
};

struct PlaceLinks : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return count(); }

  EDGEPACK_HD void operator()(u64 end) const {
    if (!placing(end)) return;
    u32 winner = positions[end], position = positions[end] = ranks[winner];
    if (winner != end) return;
    nodes.indices[position] = ends[end];
    if (nodes.trees) nodes.trees[position] = end;
    if (ends[end] != kNone)
      nodes.positions.place(slots[end]) = position;
    else if (end < 2 * links())
      nodes.strangers[position] = key(end);
  }
};

}  // namespace edgepack
