// The SpreadOverLists shape. A task has consecutive units, so it decodes each row's share of them with a cursor.
#pragma once

#include "cpu/loops.h"
#include "table/lists.h"

namespace edgepack::cpu {

template <class Op>
void run(const Op& shared, SpreadOverLists, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const Op op = shared;
    auto prefix = op.prefix();
    for (u64 item = prefix.owner(begin, op.items()), unit = begin; unit < end; ++item) {
      ListCursor cursor{op.source(), op.rows[item], static_cast<u32>(unit - prefix[item])};
      cursor.take(lesser<u64>(cursor.row.degree - cursor.next, end - unit),
                  [&](u32 neighbor) { op(neighbor, unit++); });
    }
  });
}

}  // namespace edgepack::cpu
