// Sorts requests by the rank that must answer them. A request is a few 32-bit words, of which the first one or two name
// a row. Requests of different kinds, such as the centres of different node types, stay apart within a rank's share.
//
// This is a stable counting sort. Each thread tallies one tile of requests, so no counter needs an atomic.
#pragma once

#include "ops/ids.h"
#include "ops/operation.h"
#include "ops/prefix.h"

namespace edgepack {

// Puts each request of one kind into the bucket `rank * kinds + kind`. One that names no row gets kNone.
struct FindOwners {
  using Shape = Map;

  Ids rows;
  const u64* firsts;  // Rank r holds the rows from firsts[r] up to firsts[r + 1].
  u32 ranks, kinds, kind;
  u32* buckets;

  EDGEPACK_HD u64 size() const { return rows.size; }

  EDGEPACK_HD void operator()(u64 i) const {
    u64 row = rows[i];
    u32 rank = partition_point(0u, ranks, [&](u32 r) { return load(firsts + r + 1) <= row; });
    buckets[i] = rank < ranks ? rank * kinds + kind : kNone;
  }
};
EDGEPACK_OPERATION(FindOwners);

struct Routing {
  const u32* requests;
  u32 count, words;  // The number of requests, and of words in each.
  const u32* buckets;
  u32 bucket_count;

  u32* tallies;        // For each bucket, and within it for each tile, the number of requests.
  Prefix<u32> starts;  // The running sums of those.

  u32* slots;  // Each request's place in `sorted`, or kNone.
  u32* sorted;
  u32* bucket_starts;  // It has one more entry than there are buckets.

  // A tile has at least as many requests as there are buckets, so the tallies take no more room than the slots.
  EDGEPACK_HD u32 tile_size() const { return bucket_count > 64 ? bucket_count : 64; }
  EDGEPACK_HD u32 tiles() const { return count / tile_size() + 1; }
  EDGEPACK_HD u64 tally_count() const { return u64{bucket_count} * tiles(); }
};

// Also leaves in `slots` how many earlier requests of its tile each one shares its bucket with.
struct TallyBuckets : Routing {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return tiles(); }

  EDGEPACK_HD void operator()(u64 tile) const {
    u64 stride = tiles(), begin = tile * tile_size(), end = lesser<u64>(begin + tile_size(), count);
    for (u32 bucket = 0; bucket < bucket_count; ++bucket) tallies[bucket * stride + tile] = 0;
    for (u64 i = begin; i < end; ++i) slots[i] = buckets[i] == kNone ? kNone : tallies[buckets[i] * stride + tile]++;
  }
};
EDGEPACK_OPERATION(TallyBuckets);

struct SumTallies : Routing {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return tally_count(); }
  EDGEPACK_HD Prefix<u32> prefix() const { return starts; }
  EDGEPACK_HD u32 operator()(u64 i) const { return tallies[i]; }
  EDGEPACK_HD void finish(u32 total) const { bucket_starts[bucket_count] = total; }
};
EDGEPACK_OPERATION(SumTallies);

struct SortRequests : Routing {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return count > bucket_count ? count : bucket_count; }

  EDGEPACK_HD void operator()(u32 i) const {
    if (i < bucket_count) bucket_starts[i] = starts[u64{i} * tiles()];
    if (i >= count || buckets[i] == kNone) return;
    u64 slot = slots[i] += starts[u64{buckets[i]} * tiles() + i / tile_size()];
    for (u32 word = 0; word < words; ++word) sorted[slot * words + word] = requests[u64{i} * words + word];
  }
};
EDGEPACK_OPERATION(SortRequests);

}  // namespace edgepack
