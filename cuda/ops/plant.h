// Starts a batch from nodes: looks up one type's seeds, and gives them its first positions.
#pragma once

#include "ops/batch.h"
#include "table/values.h"

namespace edgepack {

// Sets the ledger and the maps to all ones. Unlike a memset, it is a kernel among the others in a graph, and on the
// CPU it has all the threads.
struct Clear {
  using Shape = Map;

  Bytes16* start;
  u64 nbytes;

  EDGEPACK_HD u64 size() const { return nbytes / sizeof(Bytes16); }
  EDGEPACK_HD void operator()(u64 i) const { start[i] = {~u64{0}, ~u64{0}}; }
};

struct Plant {
  using Shape = Map;

  Ledger ledger;
  Opening opening;
  Keys keys;
  Nodes nodes;
  Ids seeds;
  Times times;
  Time* seed_times;  // Null unless temporal.
  u32 node_type, first_tree, cell, tally;

  // One item more than there are seeds, so that a batch of none gets its sizes too.
  EDGEPACK_HD u64 size() const { return seeds.size + 1; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i == seeds.size) {
      opening(ledger);
      ledger.cells[cell] = ledger.tallies[tally] = seeds.size;
      return;
    }
    u64 key = seeds[i], item = u64{node_type} << kInputShift | i;
    u32 index = nodes.indices[i] = keys.index(key), tree = first_tree + i;
    if (nodes.trees) nodes.trees[i] = tree;
    if (seed_times && (seed_times[tree] = times[i]).is_nan()) atomic_min(&ledger.status->bad_time, item);
    if (index == kNone) {
      nodes.strangers[i] = key;
      ledger.status->refuse(item);
    } else {
      nodes.enter(index, tree, i);
    }
  }
};

// Refills a type's `positions` after the batch has moved to a larger workspace.
struct Replant {
  using Shape = Map;

  Nodes nodes;
  u64 count;

  EDGEPACK_HD u64 size() const { return count; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (nodes.indices[i] != kNone) nodes.enter(nodes.indices[i], nodes.trees ? nodes.trees[i] : 0, i);
  }
};

}  // namespace edgepack
