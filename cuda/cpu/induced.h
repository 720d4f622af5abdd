// The loops of an induced subgraph, with prefetching. A piece can be of any length, so an interrupt is looked for
// before each.
#pragma once

#include <algorithm>

#include "cpu/choose.h"
#include "cpu/lists.h"
#include "sampling/induced.h"

namespace edgepack::cpu {

// This is like op.for_candidates, but it decodes kStage candidates and prefetches their slots in the map before it
// visits any of them.
template <class Visit>
inline void for_staged_candidates(const Induced& op, u64 piece, u64 wanted, const Visit& visit) {
  Candidate staged[kStage];
  u32 size = 0;
  auto flush = [&] { std::for_each_n(staged, std::exchange(size, 0), visit); };
  op.for_candidates(piece, wanted, [&](const Candidate& candidate) {
    __builtin_prefetch(&op.to.positions.at(op.to.positions.home(candidate.index)));
    staged[size++] = candidate;
    if (size == kStage) flush();
  });
  flush();
}

inline void run(const CountCandidates& shared, Scan, Workers& workers) {
  scan(shared, workers, [](const CountCandidates& op, u64 begin, u64 end, u64* out) {
    for_prefetched_rows(op.graph.lists.rows, {op.graph.lists}, op.from, begin, end,
                        [&](u64 i) EDGEPACK_INLINED { out[i] = op(i); });
  });
}

// Whether the map may hold the value. Nearly all candidates are absent, and this shows it for most without a branch.
EDGEPACK_HD bool may_hold(const PositionMap& map, u32 slot, u32 value) {
  if (!map.is_hashed()) return map.at(slot) != kNone;
  u32 held = map.value_at(slot);
  return (held == value) | ((held != kNone) & (map.value_at(map.next(slot)) != kNone));
}

// Counts the edges of the pieces [begin, end), where no list is searched. It decodes across their borders.
inline void count_listed(const CountInduced& op, u64 begin, u64 end, u64* out) {
  constexpr u32 kRun = 256, kCentersAhead = 3;
  const PositionMap map = op.to.positions;
  const u64 length = op.totals->piece_length, shift = op.part_shift();
  std::fill(out + begin, out + end, 0);
  std::fill(op.parts + begin, op.parts + end, 0);
  u64 next = begin * length, stop = lesser(end * length, op.totals->candidates);
  for_runs(op.candidates, op.from.size(), next, stop, [&](u64 center, u32 first, u32 count) {
    prefetch_list(op.graph.lists, op.rows[lesser(center + kCentersAhead, op.from.size() - 1)]);
    u32 neighbors[kRun + kDecodingSlack], slots[kRun], likely[kRun];
    for (u32 size; count; first += size, count -= size, next += size) {
      decode_neighbors(op.graph.lists, op.rows[center], first, size = lesser(count, kRun), neighbors);
      for (u32 j = 0; j < size; ++j) slots[j] = map.home(neighbors[j]);
      for (u32 j = 0; j < size; ++j) __builtin_prefetch(&map.at(slots[j]));
      u32 found = 0;
      for (u32 j = 0; j < size; ++j) likely[found] = j, found += may_hold(map, slots[j], neighbors[j]);
      for (u32 k = 0; k < found; ++k) {
        if (map.find(neighbors[likely[k]]) == kNone) continue;
        u64 candidate = next + likely[k], piece = candidate / length;
        ++out[piece], op.parts[piece] |= u64{1} << (candidate % length >> shift);
      }
    }
  });
}

inline void run(const CountInduced& shared, Scan, Workers& workers) {
  constexpr u64 kLongestListedPiece = 4096;  // A task of such pieces is short enough to need no look for an interrupt.
  auto count_edges = [&](const CountInduced& op, u64 begin, u64 end, u64* out) {
    if (!op.to.sorted.size && op.totals->piece_length <= kLongestListedPiece) return count_listed(op, begin, end, out);
    for (u64 piece = begin; piece < end && !workers.interrupted(); ++piece) {
      u64 count = 0, had = 0;
      for_staged_candidates(op, piece, kAllParts, [&](const Candidate& candidate) { op.add(candidate, count, had); });
      out[piece] = count, op.parts[piece] = had;
    }
  };
  scan(shared, workers, count_edges, kSmallestTile);
}

inline void run(const ListInduced& shared, Map, Workers& workers) {
  constexpr u64 kPiecesAhead = 4;
  for_ranges(workers, shared.size(), kGrain / shared.min_piece_length, [&](u64 begin, u64 end) {
    const ListInduced op = shared;
    for (u64 i = begin; i < end; ++i) {
      if (u64 later = i + kPiecesAhead; later < op.totals->pieces && op.parts[later])
        prefetch_list(op.graph.lists, op.rows[op.candidates.owner(later * op.totals->piece_length, op.from.size())]);
      ListInduced::Segment own = op.segment(i);
      if (own.begin == own.end || workers.interrupted()) continue;
      u64 next = op.edges[own.piece];
      auto write = [&](const Candidate& candidate) { op.write(candidate, own, next); };
      for_staged_candidates(op, own.piece, op.parts[own.piece], write);
    }
  });
}

}  // namespace edgepack::cpu
