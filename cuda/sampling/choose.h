// Stage one of a step: choosing some of each centre's edges. This is what the methods in sampling/methods/ build on.
//
// A method launches one operation that counts each centre's picks, and then whatever it needs to make them. It reads no
// neighbour unless it wants to, and knows nothing of the batch's positions.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "sampling/frontier.h"
#include "table/graph.h"

namespace edgepack {

// A chosen edge. A step's picks are grouped by centre, and their order is that of the batch's edges.
struct Pick {
  u32 center;  // Its number in the frontier, or kNone once the edge has been excluded.
  u32 place;   // Which of the centre's edges it is. In a temporal batch that is always a rank; see table/graph.h.
};

// The arguments that every operation of this stage has.
struct Choosing {
  Graph graph;
  Frontier centers;
  TimeLimit time;
  u32 fanout;           // The most picks that one centre may get. It is at least 1.
  u64 random_stream;    // Which of the batch's generators this step uses,
  u64 neighbor_stream;  // and which it shares with the hop's other steps that lead to the same node type.
  BatchStatus* status;

  // The counting operation writes these. In a temporal batch, CountInTime has written the first two before it.
  Row* rows;            // Each centre's decoded header.
  u32* in_time;         // How many of each centre's edges are early enough. It is null unless `time` is set.
  Prefix<u64> offsets;  // The number of each centre's first pick.
  StepCounts* counts;

  // A centre chooses among the places below this number.
  EDGEPACK_HD u32 candidates(u32 center) const { return in_time ? in_time[center] : rows[center].degree; }
  EDGEPACK_HD u32 total_picks() const { return load(&counts->picks); }
  // The number of centres, or 0 if the step has overflowed and so must write nothing.
  EDGEPACK_HD u32 active_centers() const { return total_picks() ? centers.size() : 0; }

  // The centre must have an edge.
  EDGEPACK_HD NodeEdges edges_of(u32 center) const { return {graph, centers.index(center), rows[center]}; }

  // A centre's own generator. Its draw number j is `random_of(center)[j]`.
  EDGEPACK_HD Random random_of(u32 center) const { return random_of_step()[centers.position(center)]; }
  EDGEPACK_HD Random random_of_step() const { return Random{load(&status->random.state)}[random_stream]; }
  EDGEPACK_HD Random random_of_neighbors() const { return Random{load(&status->random.state)}[neighbor_stream]; }
};

// The base of a counting operation, whose `operator()(center)` calls `read_row` and returns the number of picks.
struct Counting : Choosing {
  using Shape = ScanOfRows;

  DeviceCount first_edge;
  Limit edge_limit;

  EDGEPACK_HD u64 size() const { return centers.size(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }

  // Decodes the header of a centre's row, once for all its picks. Returns the number of its candidates.
  EDGEPACK_HD u32 read_row(u32 center) const {
    return time ? in_time[center] : (rows[center] = graph.lists.row(centers.index(center))).degree;
  }

  EDGEPACK_HD void finish(u64 total) const {
    if (edge_limit.refuses(first_edge.get() + total, *status)) total = 0;
    counts->centers = size();
    counts->picks = total;
    counts->edges_end = first_edge.get() + total;
  }
};

EDGEPACK_HD u32 picks_among(u32 candidates, u32 fanout, bool replace) {
  return replace && candidates ? fanout : lesser(candidates, fanout);
}

// The usual count: the fanout, or without replacement all candidates if they are fewer.
struct CountPicks : Counting {
  bool replace;

  EDGEPACK_HD u64 operator()(u64 center) const { return picks_among(read_row(center), fanout, replace); }
};
EDGEPACK_OPERATION(CountPicks);

// The base of an operation that makes one pick at a time. Its `operator()(center, j, number)` makes that centre's j-th
// pick, which is the step's pick `number`.
struct ForEachPick : Choosing {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return total_picks(); }
  EDGEPACK_HD u64 items() const { return centers.size(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
};

}  // namespace edgepack
