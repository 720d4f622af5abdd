// Reading edges back. The two loops that are chains of cache misses run in stages; see cpu/prefetch.h.
#pragma once

#include "cpu/choose.h"
#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "ops/edges.h"

namespace edgepack::cpu {

inline void run(const CountStoredEdges& shared, Scan, Workers& workers) {
  scan(shared, workers, [](const CountStoredEdges& op, u64 begin, u64 end, u64* out) {
    const Lists& lists = op.graph.lists;
    for_prefetched_rows(lists.rows, {Stream{lists}}, op, begin, end, [&](u64 i) EDGEPACK_INLINED { out[i] = op(i); });
  });
}

inline void run(const WriteInputTimes& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const WriteInputTimes op = shared;
    const Column& times = op.graph.times.column;
    auto number = [&](u32 i) EDGEPACK_INLINED { return op.id(begin + i) / kBlock; };
    pipeline<2 * kBurst>(
        end - begin, [&](u32 i) EDGEPACK_INLINED { times.prefetch_row_group(number(i)); },
        [&](u32 i) EDGEPACK_INLINED { times.prefetch_row_start(number(i)); },
        [&](u32 i) EDGEPACK_INLINED { times.prefetch_lines(times.row_start(number(i)), 2); },
        [&](u32 i) EDGEPACK_INLINED { op(begin + i); });
  });
}

}  // namespace edgepack::cpu
