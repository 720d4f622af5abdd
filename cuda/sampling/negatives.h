// Draws the negative examples of links.
//
// DrawNegatives finds true negatives by rejection. If a triplet uses up its tries, the host has its source scanned:
// WeighNegatives sums the weight of all the destinations that the source is allowed, and PickNegatives draws from those
// sums for each of its negatives that has none yet. Both ways give the same distribution.
// sampling/_true_negatives.pyx launches the scans.
#pragma once

#include "sampling/links.h"

namespace edgepack {

constexpr u32 kTries = 1024;

// Try t of negative j has the counters 2t and 2t + 1 of this generator, and a scan has the one after the last try's.
EDGEPACK_HD Random negative_random(Random batch, u64 j) { return batch[~u64{0} - 1][j]; }
EDGEPACK_HD Random negative_random(const BatchStatus* status, u64 j) {
  return negative_random(Random{load(&status->random.state)}, j);
}

// The point, among the `total` weight of the destinations that are allowed, at which a scan takes its negative.
EDGEPACK_HD u64 scan_point(Random negative, u64 total) { return negative[2 * kTries].below64(total); }

struct DrawNegatives : Links {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return negatives(); }

  EDGEPACK_HD bool allowed(u32 source, u32 destination) const {
    if (!true_only || source == kNone) return true;
    if (one_type && source == destination) return false;
    return !graph.lists.holds(graph.lists.row(incoming ? destination : source), incoming ? source : destination);
  }

  EDGEPACK_HD void operator()(u64 j) const {
    Random random = negative_random(status, j);
    u64 link = j / k;
    u32 source = ends.indices[link], destination = found ? load(found + j) : kNone;
    for (u32 attempt = 0; attempt < kTries && destination == kNone; ++attempt) {
      // After a failure the batch is refused or begun again. Earlier links go on, so that the first failure is known.
      if (attempt && !tries_all && atomic_load(&status->exhausted) <= link) break;
      if (!triplet) source = source_draw(random[2 * attempt]);
      if (u32 drawn = destination_draw(random[2 * attempt + 1]); allowed(source, drawn)) destination = drawn;
    }
    if (destination == kNone) atomic_min(&status->exhausted, link);
    if (!triplet) ends.indices[2 * links() + j] = source;
    negative(j) = destination;
  }
};
EDGEPACK_OPERATION(DrawNegatives);

// Lists some of the tries that DrawNegatives makes, for a host that must ask other ranks whether they are edges.
struct ListTries {
  using Shape = Map;

  Random random;
  NodeDraw source_draw, destination_draw;
  Ids negatives;  // Their numbers.
  u32 first_try, tries;
  u32* pairs;  // For each of those negatives and tries, a source and a destination.

  EDGEPACK_HD u64 size() const { return negatives.size * tries; }

  EDGEPACK_HD void operator()(u64 i) const {
    Random own = negative_random(random, negatives[i / tries]);
    u32 attempt = first_try + i % tries;
    pairs[2 * i] = source_draw(own[2 * attempt]), pairs[2 * i + 1] = destination_draw(own[2 * attempt + 1]);
  }
};
EDGEPACK_OPERATION(ListTries);

// The scan for one source. The destinations are cut into spans, and each item reads only one span, so none takes long.
struct NegativeScan {
  static constexpr u32 kSpan = 64;

  Links links;
  u64 link;  // The number of a link that has this source.
  Prefix<u64> weights;
  Ids waiting;  // The numbers of its negatives that have no destination yet.

  EDGEPACK_HD u64 spans() const { return (u64{links.destination_draw.size} + kSpan - 1) / kSpan; }

  struct Sum {
    u64 weight;
    u32 node;  // The node at which the sum stopped.
  };

  // Adds the weights of a span's allowed nodes, until the span ends or their sum passes `limit`.
  EDGEPACK_HD Sum add_up(u64 span, u64 limit) const {
    const Lists& lists = links.graph.lists;
    u32 source = links.ends.indices[link], node = span * kSpan, entry = 0;
    Row row = lists.row(links.incoming ? kNone : source);
    auto has_edge = [&] {
      if (links.incoming) return lists.holds(lists.row(node), source);
      entry = lists.seek(row, entry, node);
      return entry < row.degree && lists.neighbor(row, entry) == node;
    };
    u64 sum = 0;
    for (u32 end = lesser<u64>(u64{node} + kSpan, links.destination_draw.size); node < end; ++node) {
      if ((links.one_type && node == source) || has_edge()) continue;
      if ((sum += links.destination_draw.weight(node)) > limit) break;
    }
    return {sum, node};
  }
};

struct WeighNegatives : NegativeScan {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return spans(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return weights; }
  EDGEPACK_HD u64 operator()(u64 span) const { return add_up(span, ~u64{0}).weight; }
  EDGEPACK_HD void finish(u64 total) const { links.status->total = total; }
};
EDGEPACK_OPERATION(WeighNegatives);

// The total weight must be positive.
struct PickNegatives : NegativeScan {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return waiting.size; }

  EDGEPACK_HD void operator()(u64 i) const {
    u64 j = waiting[i], point = scan_point(negative_random(links.status, j), links.status->total);
    u64 span = weights.owner(point, spans());
    links.negative(j) = add_up(span, point - weights[span]).node;
  }
};
EDGEPACK_OPERATION(PickNegatives);

}  // namespace edgepack
