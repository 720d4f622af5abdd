// The Lockstep shape. One walk is a chain of cache misses, so a step runs in stages over many walks, and each stage
// prefetches what the next will read.
#pragma once

#include <type_traits>

#include "cpu/hop.h"

namespace edgepack::cpu {

constexpr u32 kWalkers = 128;
// A step of node2vec may cost as much as its row is long, so it looks for an interrupt before a row longer than this.
constexpr u32 kLongRow = 1024;

// Takes the `size` walkers in `live` to `column`. Returns how many go on, and leaves those in `live`.
template <class Op>
inline u32 advance(const Op& op, u32 column, Walker** live, u32 size, Workers& workers) {
  const Graph graph = op.relation(column);
  const Lists& lists = graph.lists;
  for (u32 s = 0; s < size; ++s) __builtin_prefetch(lists.starts.groups + live[s]->at / Ascending::kGroup);
  for (u32 s = 0; s < size; ++s) {
    prefetch_start(lists.starts, live[s]->at);
    if (op.weighted) prefetch_start(graph.weights.starts, live[s]->at);
  }

  u64 starts[kWalkers];
  for (u32 s = 0; s < size; ++s) {
    prefetch_bit(lists.bits, starts[s] = lists.starts[live[s]->at]);
    prefetch_bit(lists.bits, starts[s] + 2 * 64);
    if (op.weighted)
      for (u64 line = 0, at = graph.weights.starts[live[s]->at]; line < 4; ++line)
        prefetch_bit(graph.weights.bits, at + line * 512);
  }

  Row rows[kWalkers];
  u32 picks[kWalkers], going = 0;
  for (u32 s = 0; s < size; ++s) {
    Row row = rows[going] = lists.row_at(live[s]->at, starts[s]);
    if (std::is_same_v<Op, Node2vecWalk> && (s == 0 || row.degree > kLongRow) && workers.interrupted()) return 0;
    u32 pick = picks[going] = op.pick(graph, *live[s], row);
    if (pick == kNone) continue;
    prefetch_bit(lists.bits, row.at() + u64{pick / kBlock} * lists.line_width(row) + 64);  // A long row's directory.
    live[going++] = live[s];
  }

  Entry entries[kWalkers];
  for (u32 s = 0; s < going; ++s) {
    Entry entry = entries[s] = lists.locate(rows[s], picks[s]);
    prefetch_bit(lists.bits, entry.low_at);
    prefetch_bit(lists.bits, entry.highs_at);
    prefetch_bit(lists.bits, entry.highs_at + 2 * 64);
  }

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

}  // namespace edgepack::cpu
