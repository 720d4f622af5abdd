// The sizes and the status of a batch. They stay on the device while it is drawn, so no launch waits for an earlier
// one.
#pragma once

#include "ops/random.h"
#include "ops/status.h"

namespace edgepack {

// A count that an earlier operation wrote. The host knows only a bound on it.
struct DeviceCount {
  const u64* value;

  EDGEPACK_HD u32 get() const { return load(value); }
};

// What one step found. A step is one hop along one relation.
struct StepCounts {
  u64 centers;
  u64 picks;      // The edges that were chosen, before any was excluded.
  u64 edges_end;  // The relation's edges in the batch, with this step's.
  u64 nodes_end;  // The nodes of the neighbours' type in the batch, with this step's.
};

// The first hop that did not fit a fixed buffer, and the node type or else the relation that was full.
struct Overflow {
  u32 hop, node_type, relation;
};

// A fault names an item of the caller's input. Its high bits hold the input's number, which is a node type or a
// LinkInput (sampling/links.h), and its low kInputShift bits hold the item's place there.
constexpr u32 kInputShift = 40;
constexpr u64 kNoFault = ~u64{0};

enum Outcome : u32 { kUnknownSeed = 1, kTimeIsNan = 2, kOverflow = 4, kNoNegative = 8 };

struct BatchStatus : Status {
  u64 bad_time;       // The first seed whose time is NaN.
  u64 exhausted;      // The first link for which no true negative was found.
  Overflow overflow;  // Its hop is kNone if everything fitted.
  u64 outcome;        // The Outcome flags, which sum up the faults for a user of fixed buffers.
  Random random;
  u64 zero;  // It serves as the DeviceCount of something that the batch has none of yet.
};

constexpr u64 kNoLimit = ~u64{0};

// The capacity of a fixed buffer. The step that would pass it adds nothing to the batch, and nor does any later step.
struct Limit {
  u64 capacity;
  Overflow report;

  // Only one thread may call this.
  EDGEPACK_HD bool refuses(u64 size, BatchStatus& status) const {
    if (status.overflow.hop == kNone && size > capacity) status.overflow = report;
    return status.overflow.hop != kNone;
  }
};

}  // namespace edgepack
