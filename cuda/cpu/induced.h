// The loops of an induced subgraph, with prefetching. A piece can be of any length, so an interrupt is looked for
// before each.
#pragma once

#include <algorithm>

#include "cpu/choose.h"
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

inline void run(const CountInduced& shared, Scan, Workers& workers) {
  auto count_edges = [&](const CountInduced& op, u64 begin, u64 end, u64* out) {
    for (u64 piece = begin; piece < end && !workers.interrupted(); ++piece) {
      u64 count = 0, had = 0;
      for_staged_candidates(op, piece, kAllParts, [&](const Candidate& candidate) { op.add(candidate, count, had); });
      out[piece] = count, op.parts[piece] = had;
    }
  };
  scan(shared, workers, count_edges, kSmallestTile);
}

inline void run(const ListInduced& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain / shared.min_piece_length, [&](u64 begin, u64 end) {
    const ListInduced op = shared;
    for (u64 i = begin; i < end; ++i) {
      ListInduced::Segment own = op.segment(i);
      if (own.begin == own.end || workers.interrupted()) continue;
      u64 next = op.edges[own.piece];
      auto write = [&](const Candidate& candidate) { op.write(candidate, own, next); };
      for_staged_candidates(op, own.piece, op.parts[own.piece], write);
    }
  });
}

}  // namespace edgepack::cpu
