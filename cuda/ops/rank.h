// Numbers the edges that won their bid: the first appearances of new nodes.
#pragma once

#include "ops/hop.h"

namespace edgepack {

struct Rank : Hop {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return edges(); }
  EDGEPACK_HD Prefix<u32> prefix() const { return ranks; }

  // Leaves the winning bid in `neighbor`, so that Relabel never reads the map that it writes.
  EDGEPACK_HD u32 operator()(u64 e) const {
    u32 winner = out.neighbor[first_edge() + e] = to.positions.place(slots[e]);
    return winner == known() + e;
  }

  EDGEPACK_HD void finish(u32 total) const {
    u32 added = edges();
    if (overflows(cells.node_tally, u64{known()} + total, max_nodes)) {
      ledger.cells[cells.last_edge] = first_edge();
      total = added = 0;
    }
    ledger.cells[cells.last_node] = u64{known()} + total;
    ledger.tallies[cells.node_tally] += total;
    ledger.tallies[cells.edge_tally] += added;
  }
};

}  // namespace edgepack
