// The ScanOfRows shape. It prefetches the headers of a run of centres before it decodes any of them.
#pragma once

#include "cpu/in_time.h"
#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/methods/weighted.h"

namespace edgepack::cpu {

// Fetches the header of each centre's row in each of `streams` that is present, and then calls visit(center).
// `centers.index(center)` is a node or kNone.
template <u32 kStreams, class Centers, class Visit>
EDGEPACK_HD void for_prefetched_rows(const RowMap& rows, const Stream (&streams)[kStreams], const Centers& centers,
                                     u64 begin, u64 end, Visit visit) {
  if (rows.count == 0) {
    for (; begin < end; ++begin) visit(begin);
    return;
  }
  Ring<u32> numbers;
  Ring<u64> starts[kStreams];
  auto each = [&](auto step) EDGEPACK_INLINED {
    for (u32 s = 0; s < kStreams; ++s)
      if (streams[s]) step(streams[s], starts[s]);
  };
  pipeline<kBurst>(
      end - begin,
      [&](u32 i) EDGEPACK_INLINED {
        u32 number = rows.find(centers.index(begin + i));
        numbers[i] = number = number == kNone ? rows.first : number;  // Any row will do for a node that has none.
        each([&](const Stream& stream, auto&) EDGEPACK_INLINED { stream.prefetch_row_group(number); });
      },
      [&](u32 i) EDGEPACK_INLINED {
        each([&](const Stream& stream, auto&) EDGEPACK_INLINED { stream.prefetch_row_start(numbers[i]); });
      },
      [&](u32 i) EDGEPACK_INLINED {
        each([&](const Stream& stream, auto& starts) EDGEPACK_INLINED { starts[i] = stream.row_start(numbers[i]); });
      },
      [&](u32 i) EDGEPACK_INLINED {
        each([&](const Stream& stream, auto& starts) EDGEPACK_INLINED { stream.prefetch_header(starts[i]); });
      },
      [&](u32 i) EDGEPACK_INLINED { visit(begin + i); });
}

// Sets out[center] to the number of picks of each centre in [begin, end).
template <class Op>
void count_picks(const Op& op, u64 begin, u64 end, u64* out) {
  const Stream lists = op.time ? Stream{} : Stream{op.graph.lists};  // With time, the rows have been read.
  auto count = [&](u64 center) EDGEPACK_INLINED { out[center] = op(center); };
  for_prefetched_rows(op.graph.lists.rows, {lists}, op.centers, begin, end, count);
}

inline void count_picks(const CountPicksInTime& op, u64 begin, u64 end, u64* out) {
  count_in_time(op, begin, end);
  for (u64 center = begin; center < end; ++center) out[center] = op.CountPicks::operator()(center);
}

inline void count_picks(const CountWeighted& op, u64 begin, u64 end, u64* out) {
  const Graph& graph = op.graph;
  const Stream lists = op.time ? Stream{} : Stream{graph.lists};
  auto count = [&](u64 center) EDGEPACK_INLINED { out[center] = op(center); };
  for_prefetched_rows(graph.lists.rows, {lists, graph.weights, graph.zeros}, op.centers, begin, end, count);
}

template <class Op>
void run(const Op& shared, ScanOfRows, Workers& workers) {
  scan(shared, workers, [](const Op& op, u64 begin, u64 end, u64* out) { count_picks(op, begin, end, out); });
}

}  // namespace edgepack::cpu
