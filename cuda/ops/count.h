// Decodes the header of each centre's row, once for all its draws, and lays out the step's edges.
#pragma once

#include "ops/hop.h"

namespace edgepack {

struct Count : Hop {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return centers(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
  EDGEPACK_HD u32 index(u64 i) const { return from.indices[first_center() + i]; }
  EDGEPACK_HD u64 operator()(u64 i) const { return edges_of((rows[i] = graph.lists.row(index(i))).degree); }

  EDGEPACK_HD void finish(u64 total) const {
    if (overflows(cells.edge_tally, first_edge() + total, max_edges)) total = 0;
    ledger.cells[cells.picked] = total;
    ledger.cells[cells.last_edge] = first_edge() + total;
  }
};

// Also narrows each row to the edges that its time and its weights allow.
struct CountChoices : Count {
  EDGEPACK_HD u64 operator()(u64 i) const {
    u32 node = index(i);
    Choices found{{0, 0}, 0, (rows[i] = graph.lists.row(node)).degree, 0};
    if (temporal && found.end) {
      u64 latest;
      bool any = seed_times[from.trees[first_center() + i]].latest_code(time_kind, latest);
      found.end = any ? graph.times.count_to(graph.times.row(node), found.end, latest) : 0;
      if (temporal == kLatest) found.begin = found.end - lesser(found.end, fanout);
    }
    found.count = found.end - found.begin;
    if (weighted && found.end) {
      found.sums = graph.weights.row(node);
      if (graph.zeros) found.count -= graph.zeros.sum(graph.zeros.row(node), found.end);
    }
    choices[i] = found;
    return edges_of(found.count);
  }
};

}  // namespace edgepack
