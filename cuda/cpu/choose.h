// The ScanOfRows shape. It prefetches the headers of a run of centres before it decodes any of them.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/in_time.h"

namespace edgepack::cpu {

// `stream` is the graph's lists or one of its columns, and `centers.index(i)` is a node or kNone. There are at most
// kStage centres.
template <class Centers>
EDGEPACK_HD void prefetch_headers(const Graph& graph, const Stream& stream, const Centers& centers, u64 begin,
                                  u64 end) {
  u32 numbers[kStage], size = 0;
  for (u64 center = begin; center < end; ++center)
    if (u32 number = graph.lists.rows.find(centers.index(center)); number != kNone)
      stream.prefetch_row_start(numbers[size++] = number);
  for (u32 i = 0; i < size; ++i) stream.prefetch_header(stream.row_start(numbers[i]));
}

// `prefetch_more(op, begin, end)` is for the columns that only this operation reads.
template <class Op, class PrefetchMore>
void scan_rows(const Op& shared, Workers& workers, PrefetchMore prefetch_more) {
  scan(shared, workers, [&](const Op& op, u64 begin, u64 end, u64* out) {
    for (u64 stop; begin < end; begin = stop) {
      stop = lesser(begin + kStage, end);
      if (!op.time) prefetch_headers(op.graph, op.graph.lists, op.centers, begin, stop);
      prefetch_more(op, begin, stop);
      for (u64 center = begin; center < stop; ++center) out[center] = op(center);
    }
  });
}

template <class Op>
void run(const Op& op, ScanOfRows, Workers& workers) {
  scan_rows(op, workers, [](const Op&, u64, u64) {});
}

// Centres come tree by tree, so one search of the input's times serves many of them.
class InputsUntil {
 public:
  explicit InputsUntil(const Graph& graph) : graph_(graph) {}

  u64 operator()(u64 code) {
    if (!known_ || code != code_) count_ = graph_.input_times().count_to(code);
    known_ = true, code_ = code;
    return count_;
  }

 private:
  const Graph& graph_;
  bool known_ = false;
  u64 code_ = 0, count_ = 0;
};

inline void run(const CountInTime& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain / 8, [&](u64 begin, u64 end) {
    const CountInTime op = shared;
    const Graph& graph = op.graph;
    TimeSource source = graph.times.source;
    const Stream& searched = source == TimeSource::kColumn  ? static_cast<const Stream&>(graph.times.column)
                             : source == TimeSource::kInput ? static_cast<const Stream&>(graph.ids.column)
                                                            : graph.order;
    InputsUntil inputs_until(shared.graph);
    for (u64 stop; begin < end; begin = stop) {
      stop = lesser(begin + kStage, end);
      prefetch_headers(graph, graph.lists, op.centers, begin, stop);
      if (searched) prefetch_headers(graph, searched, op.centers, begin, stop);
      for (u64 center = begin; center < stop; ++center) op.count(center, [&](u64 code) { return inputs_until(code); });
    }
  });
}

}  // namespace edgepack::cpu
