// The asking rank's side of a step on a partitioned graph. It lists its centres, and partition/serve.h draws their
// edges on other ranks. Merging the replies then takes the place of a step's first two stages, and hides any excluded
// edges.
#pragma once

#include "partition/messages.h"
#include "sampling/decode.h"

namespace edgepack {

struct CountCenters {
  using Shape = Map;

  Frontier centers;
  StepCounts* counts;

  EDGEPACK_HD u64 size() const { return 1; }
  EDGEPACK_HD void operator()(u64) const { *counts = {centers.size(), 0, 0, 0}; }
};
EDGEPACK_OPERATION(CountCenters);

struct ListCenters {
  using Shape = Map;

  Frontier centers;
  const Time* seed_times;  // By tree. It is null unless the batch is temporal.
  u32* requests;

  EDGEPACK_HD u64 size() const { return centers.size(); }

  EDGEPACK_HD void operator()(u64 center) const {
    u32* request = requests + center * center_words(seed_times);
    request[kCenterIndex] = centers.index(center), request[kCenterPosition] = centers.position(center);
    if (!seed_times) return;
    Time time = seed_times[centers.tree(center)];
    request[kTimeKind] = time.kind, request[kTimeLow] = time.bits, request[kTimeHigh] = time.bits >> 32;
  }
};
EDGEPACK_OPERATION(ListCenters);

// All ranks' replies for one step. The buckets and slots of partition/route.h say where each centre was sent.
struct Replies {
  const Reply* by_rank;
  const u32 *buckets, *slots;
  u32 kinds;
};

struct Merging {
  // A centre's edges start at `first_edge` of that rank's reply.
  struct Source {
    u32 rank, first_edge;
  };

  Frontier centers;
  Replies replies;
  DeviceCount first_edge;
  StepCounts* counts;
  Source* sources;
  Prefix<u64> offsets;  // For each centre, the number of edges that came for earlier ones.
  bool* is_kept;        // For each edge that came. It is null unless some may be excluded,
  Prefix<u32> kept;     // and so are its running sums.

  EDGEPACK_HD u64 items() const { return centers.size(); }
  EDGEPACK_HD u64 size() const { return load(&counts->picks); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
};

struct CountReplies : Merging {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return centers.size(); }

  EDGEPACK_HD u64 operator()(u64 center) const {
    if (replies.buckets[center] == kNone) return 0;
    u32 rank = replies.buckets[center] / replies.kinds;
    const Reply& reply = replies.by_rank[rank];
    u32 place = replies.slots[center] - reply.first_slot, begin = place ? reply.ends[place - 1] : 0;
    sources[center] = {rank, begin};
    return reply.ends[place] - begin;
  }

  EDGEPACK_HD void finish(u64 total) const {
    counts->centers = size(), counts->picks = total, counts->edges_end = first_edge.get() + total;
  }
};
EDGEPACK_OPERATION(CountReplies);

// It decides as the three operations of sampling/decode.h that exclude picks do, but from edges that are decoded.
struct ExcludeReplies : Merging {
  using Shape = Spread;

  Exclusion exclusion;
  TimeLimit time;  // It is unset unless the edges have times of their own.

  EDGEPACK_HD bool is_excluded(u32 center, const Reply& reply, u32 edge) const {
    const SeedLinks& links = exclusion.links;
    if (exclusion.flags & kById && links.excluded_ids.holds_word(exclusion.first_id + reply.id(edge))) return true;
    u32 index = centers.index(center), neighbor = reply.neighbors[edge];
    if (!(exclusion.flags & kOwnTime))
      return exclusion.joins(index, neighbor, [&](u32 from, u32 to) { return links.pairs.holds(from, to); });
    u32 tree = centers.tree(center);
    return exclusion.joins(index, neighbor, [&](u32 from, u32 to) { return links.is_own(tree, from, to); }) &&
           (!time || time.by_tree[tree].is_at_most({reply.times[edge], time.stored_kind}));
  }

  EDGEPACK_HD void operator()(u32 center, u32 j, u64 number) const {
    is_kept[number] = !is_excluded(center, replies.by_rank[sources[center].rank], sources[center].first_edge + j);
  }
};
EDGEPACK_MIN_BLOCKS(ExcludeReplies, 4);
EDGEPACK_OPERATION(ExcludeReplies);

struct CountKeptReplies : Merging {
  using Shape = Scan;

  EDGEPACK_HD Prefix<u32> prefix() const { return kept; }
  EDGEPACK_HD u32 operator()(u64 number) const { return is_kept[number]; }
  EDGEPACK_HD void finish(u32 total) const { counts->edges_end = u64{first_edge.get()} + total; }
};
EDGEPACK_OPERATION(CountKeptReplies);

struct MergeReplies : Merging {
  using Shape = Spread;

  EdgeWriter out;
  u64* times;  // These two are the relation's arrays, as in EdgeValues.
  double* weights;

  EDGEPACK_HD void operator()(u32 center, u32 j, u64 number) const {
    if (is_kept && !is_kept[number]) return;
    const Reply& reply = replies.by_rank[sources[center].rank];
    u32 from = sources[center].first_edge + j, edge = is_kept ? kept[number] : number;
    u64 in_relation = u64{first_edge.get()} + edge;
    if (out.edges.ids) out.edges.ids[in_relation] = reply.id(from);
    if (times) times[in_relation] = reply.times[from];
    if (weights) weights[in_relation] = reply.weights[from];
    out.write(edge, centers.position(center), reply.neighbors[from]);
  }
};
EDGEPACK_MIN_BLOCKS(MergeReplies, 4);
EDGEPACK_OPERATION(MergeReplies);

}  // namespace edgepack
