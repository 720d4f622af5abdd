// The operations of feature and slot tables.
#pragma once

#include "ops/gather.h"
#include "ops/slots.h"
#include "ops/tally.h"

#define EDGEPACK_FEATURE_OPS(X) \
  X(Gather)                     \
  X(FindRows)                   \
  X(CountSlots)                 \
  X(SlotOffsets)                \
  X(SlotValues)                 \
  X(ClearTally)                 \
  X(TallyRows)                  \
  X(TallyNeighbors)
