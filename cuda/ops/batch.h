// A batch while it is being drawn. Its sizes stay on the device, in numbered cells that are each written once:
// the host tells an operation which cells to read and write. Cell 0 holds zero.
#pragma once

#include "ops/firsts.h"
#include "ops/random.h"
#include "ops/shapes.h"
#include "ops/status.h"
#include "ops/times.h"
#include "table/graph.h"

namespace edgepack {

// A fault names an item of the caller's as: its node type, or which end of a link, << kInputShift | its place there.
constexpr u32 kInputShift = 40;
constexpr u64 kNoFault = ~u64{0};

enum Outcome : u32 { kUnknownSeed = 1, kTimeIsNan = 2, kOverflow = 4 };

struct BatchStatus : Status {
  u64 bad_time;   // The first seed whose time is NaN.
  u64 exhausted;  // The first link for which no true negative was found.
  u64 overflow;   // The tally of the first nodes or edges that did not fit.
  u64 outcome;    // Outcome flags, for those who do not read the rest.
  Random random;
};

struct Ledger {
  BatchStatus* status;
  u64* cells;
  u64* tallies;  // What each hop added to each type.

  EDGEPACK_HD u32 size(u32 cell) const { return load(cells + cell); }
  EDGEPACK_HD Random random() const { return {load(&status->random.state)}; }
};

// One node type's part of the batch.
struct Nodes {
  u32* indices;      // At each position; kNone for an unknown seed.
  u64* strangers;    // The keys of unknown seeds, by position.
  u32* trees;        // The number of each position's seed. Null unless the batch is disjoint.
  Firsts positions;  // Of each index; in a disjoint batch, within each tree.

  // Enters a node that, in a disjoint batch, is not in its tree yet. Returns its slot.
  EDGEPACK_HD u32 enter(u32 index, u32 tree, u32 place) const {
    return trees ? positions.insert_in(tree, index, place, [](u32) { return false; }) : positions.insert(index, place);
  }
};

// One relation's part.
struct Edges {
  u32* neighbor;  // As positions.
  u32* center;
  u64* ids;  // Null unless the relation has them.
};

// What one thread does before anything else reads the ledger.
struct Opening {
  u32 tallies;  // How many there are; 0 if an earlier operation has opened the ledger.
  u64 random;   // The generator's state, unless there are `parts` to make it from.
  Ids parts;

  EDGEPACK_HD void operator()(const Ledger& ledger) const {
    if (!tallies) return;
    ledger.cells[0] = 0;
    for (u32 i = 0; i < tallies; ++i) ledger.tallies[i] = 0;
    Random state{0};  // As sampling/_seed.py does.
    for (u64 i = 0; i < parts.size; ++i) state = state[parts[i]];
    ledger.status->random = parts.size ? state[~parts.size] : Random{random};
  }
};

}  // namespace edgepack
