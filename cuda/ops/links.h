// Starts a batch from links: FindLinks, DrawNegatives, and then for each of their node types BidLinks, RankLinks
// and PlaceLinks, which give each distinct end one position.
//
// The ends are numbered: sources, destinations, the negatives' sources unless triplets, the negatives' destinations.
#pragma once

#include "ops/batch.h"
#include "ops/node_draw.h"
#include "ops/pair_set.h"
#include "ops/prefix.h"

namespace edgepack {

enum Side : u32 { kSources = 1, kDestinations = 2 };

struct Links {
  Ledger ledger;
  Opening opening;
  Graph graph;
  Ids src, dst;
  Times times;
  Time* seed_times;  // By end. Null unless temporal.
  PairSet excluded;  // Has no slots unless seed edges are excluded.
  NodeDraw source_draw, destination_draw;
  u32 k;
  bool triplet, true_only, incoming, one_type;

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
  EDGEPACK_HD u64 link_of(u64 end) const {
    return end < 2 * links() ? end % links() : (end - 2 * links()) % negatives() / k;
  }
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

struct DrawNegatives : Links {
  using Shape = Map;

  static constexpr u32 kTries = 1024;

  EDGEPACK_HD u64 size() const { return negatives(); }

  EDGEPACK_HD bool allowed(u32 source, u32 destination) const {
    if (!true_only || source == kNone) return true;
    if (one_type && source == destination) return false;
    return !graph.lists.holds(graph.lists.row(incoming ? destination : source), incoming ? source : destination);
  }

  // The same law as rejection, in two passes over the destinations. kNone if none is allowed.
  EDGEPACK_HD u32 scan_for(u32 source, Random random) const {
    auto weight = [&](u32 node) { return allowed(source, node) ? destination_draw.weight(node) : 0; };
    u64 total = 0;
    for (u32 node = 0; node < destination_draw.size; ++node) total += weight(node);
    if (!total) return kNone;
    u32 node = 0;
    for (u64 point = random.below64(total), passed = 0; (passed += weight(node)) <= point;) ++node;
    return node;
  }

  EDGEPACK_HD void operator()(u64 j) const {
    Random random = ledger.random()[~u64{0} - 1][j];
    u32 source = ends[j / k], destination = kNone;
    for (u32 attempt = 0; attempt < kTries && destination == kNone; ++attempt) {
      if (!triplet) source = source_draw(random[2 * attempt]);
      if (u32 drawn = destination_draw(random[2 * attempt + 1]); allowed(source, drawn)) destination = drawn;
    }
    if (destination == kNone && triplet) destination = scan_for(source, random[2 * kTries]);
    if (destination == kNone) atomic_min(&ledger.status->exhausted, j / k);
    if (!triplet) ends[2 * links() + j] = source;
    ends[count() - negatives() + j] = destination;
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
