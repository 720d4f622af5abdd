// The arguments that all steps of a batch share. Sizes stay on the device, in `ends`.
//
// A batch is Plant, then for each hop Count, a draw, Rank and Relabel, then Emit. The draw is DrawNarrow for
// a fanout that fits a warp, and otherwise DrawWide, after Propose where it needs one.
#pragma once

#include "ops/firsts.h"
#include "ops/ids.h"
#include "ops/prefix.h"
#include "ops/random.h"
#include "ops/shapes.h"
#include "ops/status.h"
#include "table/graph.h"

namespace edgepack {

// The size of a batch so far.
struct Ends {
  u64 nodes, edges;
};

struct Hop {
  Graph graph;
  Ids seeds;
  Status* status;
  Ends* ends;  // [0]: nothing; [1]: the seeds; [h + 2]: after hop h.

  // The batch so far.
  u32* nodes;     // The index at each position.
  u32* neighbor;  // For each edge, as positions.
  u32* center;
  Firsts positions;  // Of each index. During a hop, edge e bids with the position `known() + e`.

  // Scratch of one hop, for each centre.
  Row* rows;
  Prefix<u64> offsets;
  // Scratch of one hop, for each edge.
  u32* drawn;  // The neighbour's index.
  u32* slots;  // Its slot in `positions`; the same array as `drawn` where that map is direct.
  Prefix<u32> ranks;
  u32* proposals;  // Four words an edge, for Propose.

  Random random;  // The batch's.
  u32 hop, fanout;
  bool replace, revisit;
  bool last;  // No hop follows.

  EDGEPACK_HD u32 known() const { return load(&ends[hop + 1].nodes); }
  EDGEPACK_HD u32 first_center() const { return revisit ? 0 : load(&ends[hop].nodes); }
  EDGEPACK_HD u32 centers() const { return known() - first_center(); }
  EDGEPACK_HD u32 first_edge() const { return load(&ends[hop + 1].edges); }
  EDGEPACK_HD u32 edges() const { return load(&ends[hop + 2].edges) - first_edge(); }

  EDGEPACK_HD u32 edges_of(Row row) const { return replace && row.degree ? fanout : lesser(row.degree, fanout); }
};

}  // namespace edgepack
