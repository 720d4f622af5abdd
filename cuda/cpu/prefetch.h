// Sampling waits on memory. So the CPU's loops run their bodies in stages over many items, and prefetch in one stage
// what the next will read. A GPU gets the same overlap from its many threads.
// The views of table/ have the methods that prefetch, since only a codec knows what it will load.
#pragma once

#include "table/graph.h"

namespace edgepack::cpu {

constexpr u32 kStage = 128;  // The items in one stage.
constexpr u32 kAhead = 48;   // How many items ahead a loop without stages prefetches.

}  // namespace edgepack::cpu
