// The Lockstep shape. One walk is a chain of cache misses, so a step runs in stages over many walks, and each stage
// prefetches what the next will read.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "partition/walks.h"

namespace edgepack::cpu {

constexpr u32 kWalkers = 128;

// A step of node2vec may cost as much as its row is long, so it looks for an interrupt on the way.
struct Interruptible : SingleThread {
  static constexpr u64 kRoundsBetweenPolls = 256;

  Workers& workers;

  bool interrupted(u64 round) const { return (round + 1) % kRoundsBetweenPolls == 0 && workers.interrupted(); }
};

template <class Op>
EDGEPACK_HD u32 pick_entry(const Op& op, const Graph& graph, const Walker& walker, Row row, Workers&) {
  return op.pick(graph, walker, row);
}

EDGEPACK_HD u32 pick_entry(const Node2vecWalk& op, const Graph&, const Walker& walker, Row row, Workers& workers) {
  return op.pick(walker, row, Interruptible{{}, workers});
}

// Takes the `size` walkers in `live` to `column`. Returns how many go on, and leaves those in `live`.
template <class Op>
inline u32 advance(const Op& op, u32 column, Walker** live, u32 size, Workers& workers) {
  const Graph graph = op.relation(column);
  const Lists& lists = graph.lists;
  u32 numbers[kWalkers], with_rows = 0;
  for (u32 s = 0; s < size; ++s) {
    if ((numbers[with_rows] = lists.rows.find(live[s]->at)) == kNone) continue;
    lists.prefetch_row_group(numbers[with_rows]);
    live[with_rows++] = live[s];
  }
  size = with_rows;
  for (u32 s = 0; s < size; ++s) {
    lists.prefetch_row_start(numbers[s]);
    if (op.weighted) graph.weights.prefetch_row_start(numbers[s]);
  }

  u64 starts[kWalkers];
  for (u32 s = 0; s < size; ++s) {
    lists.prefetch_header(starts[s] = lists.row_start(numbers[s]));
    if (op.weighted) graph.weights.prefetch_lines(graph.weights.row_start(numbers[s]), 4);
  }

  Row rows[kWalkers];
  u32 picks[kWalkers], going = 0;
  for (u32 s = 0; s < size; ++s) {
    Row row = rows[going] = lists.row_at(live[s]->at, starts[s]);
    u32 pick = picks[going] = pick_entry(op, graph, *live[s], row, workers);
    if (pick == kNone) continue;
    lists.prefetch_locate(row, pick);
    live[going++] = live[s];
  }

  Entry entries[kWalkers];
  for (u32 s = 0; s < going; ++s) lists.prefetch_read(entries[s] = lists.locate(rows[s], picks[s]));

  bool may_restart = op.may_restart(column);
  for (u32 s = 0; s < going; ++s) op.arrive(*live[s], lists.read(entries[s]), may_restart);
  return going;
}

template <class Op>
void run(const Op& shared, Lockstep, Workers& workers) {
  for_ranges(workers, shared.size(), kWalkers, [&](u64 base, u64 stop) {
    constexpr u32 kSpan = 32;
    const Op op = shared;
    Walker walkers[kWalkers], *live[kWalkers];
    u32 rows = stop - base, going = 0, tile[kWalkers][kSpan];
    for (u32 r = 0; r < rows; ++r)
      if ((walkers[r] = op.start(base + r)).at != kNone) live[going++] = walkers + r;
    for (u32 first = 0; first < op.columns && !workers.interrupted(); first += kSpan) {
      u32 end = lesser(first + kSpan, op.columns);
      for (u32 column = first; column < end; ++column) {
        if (std::is_same_v<Op, Node2vecWalk> && workers.interrupted()) return;  // Its columns take far longer.
        if (column) going = advance(op, column, live, going, workers);
        for (u32 r = 0; r < rows; ++r) tile[r][column - first] = walkers[r].at;
      }
      for (u32 r = 0; r < rows; ++r)
        for (u32 column = first; column < end; ++column)
          op.write(base + r, column, tile[r][column - first], op.keys_of(lesser(column, walkers[r].length - 1)));
    }
    for (u32 r = 0; r < rows; ++r) op.lengths.set(base + r, walkers[r].length);
  });
}

inline void run(const TakeSteps& op, Map, Workers& workers) {
  const RequestedSteps steps = op.steps;
  for_ranges(workers, steps.count, kWalkers, [&](u64 base, u64 stop) {
    Walker walkers[kWalkers], *live[kWalkers];
    u32 size = stop - base;
    for (u32 r = 0; r < size; ++r) *(live[r] = walkers + r) = steps.requests[base + r].walker(steps.column);
    advance(op, steps.column, live, size, workers);
    for (u32 r = 0; r < size; ++r) steps.answers[base + r] = walkers[r].length > steps.column ? walkers[r].at : kNone;
  });
}

}  // namespace edgepack::cpu
