// Decodes the header of each centre's row, once for all its draws, and lays out the hop's edges.
#pragma once

#include "ops/hop.h"

namespace edgepack {

struct Count : Hop {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return centers(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
  EDGEPACK_HD u32 index(u64 i) const { return nodes[first_center() + i]; }
  EDGEPACK_HD u64 keep(u64 i, Row row) const { return rows[i] = row, edges_of(row); }
  EDGEPACK_HD u64 operator()(u64 i) const { return keep(i, graph.lists.row(index(i))); }
  EDGEPACK_HD void finish(u64 total) const { ends[hop + 2].edges = first_edge() + total; }
};

}  // namespace edgepack
