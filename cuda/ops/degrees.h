// Counts each node's edges, as a row and as a neighbour, over a window of rows. A feature table that may spill is
// stored in the order of these counts, since they predict how often a node is sampled.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "ops/status.h"
#include "table/lists.h"

namespace edgepack {

struct DegreeCount {
  Lists lists;
  u32 start, count;
  bool of_rows;  // Whether the rows are of the node type that is being counted.
  u32* counts;
  Status* status;
  Row* rows;
  Prefix<u64> offsets;

  EDGEPACK_HD u64 items() const { return count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
};

struct ClearDegrees : DegreeCount {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD void operator()(u64 i) const { counts[i] = 0; }
};
EDGEPACK_OPERATION(ClearDegrees);

struct AddRowDegrees : DegreeCount {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD u64 operator()(u64 i) const {
    u32 degree = (rows[i] = lists.row(start + i)).degree;
    if (of_rows) counts[start + i] += degree;
    return degree;
  }
  EDGEPACK_HD void finish(u64 total) const { status->total = total; }
};
EDGEPACK_OPERATION(AddRowDegrees);

struct AddNeighborDegrees : DegreeCount {
  using Shape = SpreadOverLists;

  EDGEPACK_HD u64 size() const { return status->total; }
  EDGEPACK_HD const Lists& source() const { return lists; }
  EDGEPACK_HD void operator()(u32 neighbor, u64) const { atomic_add(counts + neighbor, 1u); }
};
EDGEPACK_OPERATION(AddNeighborDegrees);

}  // namespace edgepack
