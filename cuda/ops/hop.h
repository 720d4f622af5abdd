// The arguments of one step of a batch: one hop along one relation. A hop takes its relations in turn.
//
// A plain step is Count, a draw, Rank and Relabel. With weights, times, trees, edge ids or a filter it is
// CountChoices, a draw or a weighted pick, Keep if it filters, Admit, BidInTrees if disjoint, Rank and Relabel.
// With kOwnTime, DropOwnLinks comes before Keep.
#pragma once

#include "ops/batch.h"
#include "ops/prefix.h"
#include "ops/seed_links.h"

namespace edgepack {

struct Cells {
  u32 first_center, last_center;  // In the centres' type.
  u32 known;                      // Nodes of the neighbours' type so far.
  u32 first_edge;
  u32 picked, last_edge, last_node;  // Written by this step. `picked` counts edges before any filter.
  u32 node_tally, edge_tally;
};

// The edges of one centre that may be drawn.
struct alignas(16) Choices {
  ColumnRow sums;  // If weighted.
  u32 begin, end;  // Ranks.
  u32 count;       // Of those, the ones with any weight.
};

struct Pick {
  u32 center;  // Counted from the step's first; kNone once Keep has dropped the edge.
  u32 choice;  // Counted from `Choices::begin`.
};

enum Temporal : u32 { kAnyTime, kUpToSeed, kLatest };

// Which edges a step drops: those that join the ends of a seed link, read either way. With kOwnTime, only the link that
// a tree belongs to counts there, and only at that link's time.
enum Filter : u32 { kCenterIsSource = 1, kCenterIsDestination = 2, kOwnTime = 4 };

struct Hop {
  Graph graph;
  Ledger ledger;
  Cells cells;
  Nodes from, to;  // The centres' type and the neighbours'. In `to.positions`, edge e bids with `known() + e`.
  Edges out;
  u64 max_nodes, max_edges;  // A step that would pass either adds nothing, and nor does any later one.

  // Scratch for each centre.
  Row* rows;
  Choices* choices;  // Null in a plain step.
  Prefix<u64> offsets;
  // Scratch for each edge.
  Pick* picks;
  u32* drawn;  // The neighbour's index.
  u32* slots;  // Its slot in `to.positions`; may be the same array as `drawn` where that map is direct.
  Prefix<u32> ranks;
  u64* spare;  // Two words an edge for Propose, or three for PickSuccessive.

  const Time* seed_times;  // By tree.
  SeedLinks links;
  u64 draws;  // Which of the batch's generators this step uses.
  u32 fanout, temporal, time_kind, filter;
  bool replace, weighted;
  bool last;  // No later step adds nodes of this type.

  EDGEPACK_HD u32 first_center() const { return ledger.size(cells.first_center); }
  EDGEPACK_HD u32 centers() const { return ledger.size(cells.last_center) - first_center(); }
  EDGEPACK_HD u32 known() const { return ledger.size(cells.known); }
  EDGEPACK_HD u32 first_edge() const { return ledger.size(cells.first_edge); }
  EDGEPACK_HD u32 picked() const { return ledger.size(cells.picked); }
  EDGEPACK_HD u32 edges() const { return ledger.size(cells.last_edge) - first_edge(); }

  EDGEPACK_HD u32 edges_of(u32 choices) const { return replace && choices ? fanout : lesser(choices, fanout); }

  EDGEPACK_HD bool overflows(u32 tally, u64 size, u64 capacity) const {
    u64& first = ledger.status->overflow;
    if (first == kNoFault && size > capacity) first = tally;
    return first != kNoFault;
  }
};

}  // namespace edgepack
