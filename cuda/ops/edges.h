// All the edges of a range of rows, with their weights, times and ids: count them, and then write them.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "ops/status.h"
#include "ops/times.h"
#include "table/weight_values.h"

namespace edgepack {

// Each has an item for every edge that is written. Those that are not wanted are null.
struct EdgeArrays {
  u64* row_keys;
  u64* neighbor_keys;
  double* weights;
  u64* times;
  u64* ids;
  u32* ranks;
};

struct EdgeRange {
  Graph graph;
  WeightValues weights;
  u32 time_kind;
  u32 first, count;   // The rows,
  const u32* chosen;  // or if this is not null, `count` indices.
  // With `once`, a mirrored edge is written only from the row of its lower index. That needs `by_entry`, without which
  // a row's edges are written by rank.
  bool once, by_entry;

  Status *stored, *written;  // Each gets the total of a scan. Unless `once` is set, they are the same.
  Prefix<u64> stored_offsets, written_offsets;
  Row* rows;
  u32* degrees;
  u32* lower;  // With `once`: how many of each row's edges lead to a lower index.
  u32* neighbors;
  EdgeArrays out;

  EDGEPACK_HD u32 index(u64 item) const { return chosen ? chosen[item] : first + item; }
  EDGEPACK_HD u64 items() const { return count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return stored_offsets; }
};

struct CountStoredEdges : EdgeRange {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD u64 operator()(u64 i) const { return degrees[i] = (rows[i] = graph.lists.row(index(i))).degree; }
  EDGEPACK_HD void finish(u64 total) const { stored->total = total; }
};
EDGEPACK_OPERATION(CountStoredEdges);

struct CountEdgesOnce : EdgeRange {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return written_offsets; }
  EDGEPACK_HD u64 operator()(u64 i) const { return degrees[i] - (lower[i] = graph.lists.seek(rows[i], 0, index(i))); }
  EDGEPACK_HD void finish(u64 total) const { written->total = total; }
};
EDGEPACK_OPERATION(CountEdgesOnce);

// Writes the index of every stored neighbour, by entry.
struct ListNeighborIndices : EdgeRange {
  using Shape = SpreadOverLists;

  EDGEPACK_HD u64 size() const { return stored->total; }
  EDGEPACK_HD const Lists& source() const { return graph.lists; }
  EDGEPACK_HD void operator()(u32 neighbor, u64 unit) const { neighbors[unit] = neighbor; }
};
EDGEPACK_OPERATION(ListNeighborIndices);

// Each unit is a rank, because an entry follows from a rank in one load, and the reverse takes a search.
struct WriteEdges : EdgeRange {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return stored->total; }

  EDGEPACK_HD void operator()(u64 item, u64 rank, u64) const {
    NodeEdges edges(graph, index(item), rows[item]);
    u32 entry = edges.entry(Place::kRank, rank), skipped = once ? lower[item] : 0;
    if (entry < skipped) return;
    u64 at = written_offsets[item] + (by_entry ? entry - skipped : rank);
    u32 neighbor = neighbors ? neighbors[at] : graph.lists.neighbor(edges.row, entry);
    if (out.row_keys) out.row_keys[at] = graph.keys.key(edges.index);
    if (out.neighbor_keys) out.neighbor_keys[at] = graph.targets.key(neighbor);
    if (out.weights) out.weights[at] = weights.weight(edges, rank);
    if (out.times) out.times[at] = Time::decode(edges.time_code(rank), time_kind).bits;
    if (out.ids) out.ids[at] = edges.id(Place::kRank, rank, entry, neighbor);
    if (out.ranks) out.ranks[at] = rank;
  }
};
EDGEPACK_OPERATION(WriteEdges);

// Where a relation stores its times by edge id, this writes them in place of WriteEdges.
struct WriteInputTimes {
  using Shape = Map;

  Graph graph;
  u32 time_kind;
  const u64* ids;  // If this is null, they are `count` from `first` on.
  u64 first, count;
  u64* out;

  EDGEPACK_HD u64 size() const { return count; }
  // Where a forged order repeats an entry, another's id has not been written, and may be anything.
  EDGEPACK_HD u64 id(u64 i) const { return ids ? lesser(ids[i], graph.ids.largest) : first + i; }
  EDGEPACK_HD void operator()(u64 i) const { out[i] = Time::decode(graph.input_times()[id(i)], time_kind).bits; }
};
EDGEPACK_OPERATION(WriteInputTimes);

}  // namespace edgepack
