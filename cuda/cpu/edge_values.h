// Reading the times and weights of a step's edges, with the rows of their columns fetched ahead; see cpu/prefetch.h.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/edge_values.h"

namespace edgepack::cpu {

// The items are picks, and those of one centre fetch the same headers.
inline void decode_values(const DecodeValues& op, u64 begin, u64 end) {
  const Graph& graph = op.graph;
  const WeightValues& weights = op.out.stored_weights;
  const bool times_by_id = op.out.times && graph.times.source == TimeSource::kInput;
  const Column of_weights = !op.out.weights ? Column{} : weights.codes ? weights.codes : graph.weights;
  const Column of_times = !op.out.times ? Column{} : times_by_id ? graph.ids.column : graph.times.column;
  const Stream order = op.picks.place == Place::kEntry ? Stream{graph.order} : Stream{};

  u32 numbers[kStage], ranks[kStage], rows[kStage], size = 0;
  Pick picks[kStage];
  for (u64 number = begin; number < end; ++number)
    numbers[size] = number, size += (picks[size] = op.picks.items[number]).center != kNone;
  auto each_row = [&](auto step) EDGEPACK_INLINED {
    for (const Stream& stream : {Stream{of_weights}, Stream{of_times}, order})
      for (u32 i = 0; stream && i < size; ++i)
        if (i == 0 || rows[i] != rows[i - 1]) step(stream, rows[i]);
  };
  for (u32 i = 0; i < size; ++i) rows[i] = graph.lists.rows.find(op.centers.index(picks[i].center));
  for (u32 i = 0; of_weights && i < size; ++i) weights.scales.prefetch_group(rows[i]);
  each_row([](const Stream& stream, u32 row) EDGEPACK_INLINED { stream.prefetch_row_group(row); });
  for (u32 i = 0; of_weights && i < size; ++i) weights.scales.prefetch_difference(rows[i]);
  each_row([](const Stream& stream, u32 row) EDGEPACK_INLINED { stream.prefetch_row_start(row); });
  each_row([](const Stream& stream, u32 row) EDGEPACK_INLINED { stream.prefetch_lines(stream.row_start(row), 3); });

  for (u32 i = 0; i < size; ++i) {
    NodeEdges edges = op.edges_of(picks[i]);
    ranks[i] = op.rank_of(edges, picks[i]);
    if (of_weights) of_weights.prefetch_get(edges.row_of(of_weights), ranks[i]);
    if (of_times) of_times.prefetch_get(edges.row_of(of_times), ranks[i]);
  }
  if (const Column& by_id = graph.times.column; times_by_id) {
    for (u32 i = 0; i < size; ++i)
      by_id.prefetch_row_group(rows[i] = of_times.get(op.edges_of(picks[i]).row_of(of_times), ranks[i]) / kBlock);
    for (u32 i = 0; i < size; ++i) by_id.prefetch_row_start(rows[i]);
    for (u32 i = 0; i < size; ++i) by_id.prefetch_lines(by_id.row_start(rows[i]), 2);
  }
  for (u32 i = 0; i < size; ++i) op.write(numbers[i], op.edges_of(picks[i]), picks[i], ranks[i]);
}

inline void run(const DecodeValues& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const DecodeValues op = shared;
    for (; begin < end; begin += kStage) decode_values(op, begin, lesser(begin + kStage, end));
  });
}

}  // namespace edgepack::cpu
