// The view of one relation that operations take by value. A GraphTable has one, and a TypedGraph several.
#pragma once

#include "table/column.h"
#include "table/keys.h"
#include "table/lists.h"

namespace edgepack {

// An edge's *entry* is its place in its sorted list. Its *rank* is its place in time order, which is the same
// unless the relation has times. Weights are kept by rank, so that the edges up to any time are a prefix of them.
struct Graph {
  Keys keys;     // The keys of the rows.
  Keys targets;  // The keys of their neighbours.
  Lists lists;
  Column weights;   // By rank: running sums of the integer weights, which compare only within a row.
  Column zeros;     // By rank: running counts of the zero weights. It is absent if there are none.
  Column times;     // By rank: codes that order as the times do; see ops/times.h.
  Column order;     // By rank: the edge's entry.
  Column edge_ids;  // By entry: the edge's row in the input.

  EDGEPACK_HD u32 entry(u32 index, u32 rank) const { return order ? order.get(order.row(index), rank) : rank; }
};

}  // namespace edgepack
