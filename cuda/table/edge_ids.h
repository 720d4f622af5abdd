// The id of each edge, which is its row in the input. The writer chooses a layout that suits the order of that input.
#pragma once

#include "table/column.h"

namespace edgepack {

// What is added to the number in the column.
enum class Anchor : u32 {
  kNothing,
  kRow,       // The row's first id. There is no column, since the row's ids are consecutive.
  kNeighbor,  // The id at which the neighbour's edges start, in an input that is grouped by neighbour.
  kEither,    // The same for mirrored edges. The number's lowest bit says whether it is the neighbour's or the row's.
};

struct EdgeIds {
  Column column;
  Packed anchors;  // By row number for kRow, and otherwise by index.
  u64 largest;     // The largest id that the input had.
  Anchor anchor;
  u32 by_rank;  // Whether a row's ids are in order of time. Otherwise they are by entry.

  // `stored` is the edge's number in the column, or without a column its place in its row.
  EDGEPACK_HD u64 id(u64 stored, u32 number, u32 index, u32 neighbor) const {
    if (anchor == Anchor::kNothing) return stored;
    u32 owner = anchor == Anchor::kRow ? number : anchor == Anchor::kNeighbor || stored & 1 ? neighbor : index;
    // Checking these sums when a file is loaded would take a random read for each edge.
    return lesser(anchors[owner] + (stored >> (anchor == Anchor::kEither)), largest);
  }
};

}  // namespace edgepack
