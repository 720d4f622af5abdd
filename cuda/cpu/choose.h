// The ScanOfRows shape. It prefetches the headers of a run of centres before it decodes any of them.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/choose.h"

namespace edgepack::cpu {

// `stream` is the lists or a column, and `centers.index(i)` is a row of it or kNone.
template <class Centers>
EDGEPACK_HD void prefetch_headers(const Stream& stream, const Centers& centers, u64 begin, u64 end) {
  for (u64 center = begin; center < end; ++center)
    if (u32 index = centers.index(center); index != kNone) stream.prefetch_row_start(index);
  for (u64 center = begin; center < end; ++center)
    if (u32 index = centers.index(center); index != kNone) stream.prefetch_header(stream.row_start(index));
}

// `prefetch_more(op, begin, end)` is for the columns that only this operation reads.
template <class Op, class PrefetchMore>
void scan_rows(const Op& shared, Workers& workers, PrefetchMore prefetch_more) {
  scan(shared, workers, [&](const Op& op, u64 begin, u64 end, u64* out) {
    for (u64 stop; begin < end; begin = stop) {
      stop = lesser(begin + kStage, end);
      prefetch_headers(op.graph.lists, op.centers, begin, stop);
      if (op.time) prefetch_headers(op.graph.times, op.centers, begin, stop);
      prefetch_more(op, begin, stop);
      for (u64 center = begin; center < stop; ++center) out[center] = op(center);
    }
  });
}

template <class Op>
void run(const Op& op, ScanOfRows, Workers& workers) {
  scan_rows(op, workers, [](const Op&, u64, u64) {});
}

}  // namespace edgepack::cpu
