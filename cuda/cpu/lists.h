// The SpreadOverLists shape. A task has consecutive units, so it decodes each row's share of them with a cursor.
#pragma once

#include "cpu/loops.h"
#include "table/lists.h"

namespace edgepack::cpu {

// Writes `count` neighbours of a row, from entry `first` on. As a function of its own, its loop has all the registers.
__attribute__((noinline)) inline void decode_neighbors(const Lists& shared, Row row, u32 first, u32 count,
                                                       u32* __restrict out) {
  const Lists lists = shared;
  ListCursor{lists, row, first}.take(count, [&](u32 neighbor) { *out++ = neighbor; });
}

// Calls body(item, first, count) for each item's share of the units [begin, end) of a Spread, unless that is empty.
template <class Op, class Body>
inline void for_runs(const Op& op, u64 begin, u64 end, Body&& body) {
  auto prefix = op.prefix();
  u64 items = op.items();
  for (u64 item = prefix.owner(begin, items), stop; begin < end; ++item, begin = stop)
    if ((stop = item + 1 < items ? lesser(prefix[item + 1], end) : end) > begin)
      body(item, begin - prefix[item], stop - begin);
}

template <class Op>
void run(const Op& shared, SpreadOverLists, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const Op op = shared;
    u64 unit = begin;
    for_runs(op, begin, end, [&](u64 item, u32 first, u32 count) {
      ListCursor{op.source(), op.rows[item], first}.take(count, [&](u32 neighbor) { op(neighbor, unit++); });
    });
  });
}

}  // namespace edgepack::cpu
