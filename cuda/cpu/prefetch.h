// Sampling waits on memory. So the CPU's loops cut their bodies into stages, and prefetch in one stage what the next
// will read. A GPU gets the same overlap from its many threads. The views of table/ have the methods that prefetch,
// since only a codec knows what it will load.
#pragma once

#include <utility>

#include "table/graph.h"

namespace edgepack::cpu {

constexpr u32 kStage = 128;  // The items of a loop that runs one stage after another over all of them.
constexpr u32 kAhead = 48;   // How many items ahead a loop with a single prefetch issues it.

// How many items of a stage prefetch at once, where each is on a page of its own. Processors that have AVX-512 can wait
// for more cache lines at a time. On a Zen 3, the larger number costs a plain batch a fifth of its speed.
#if defined(__AVX512F__)
constexpr u32 kBurst = 32;
#else
constexpr u32 kBurst = 8;
#endif

// Calls each stage with each item below `size`, in order. The items are cut into blocks of kBlockSize, and a stage
// works one block behind the stage before it, so the processor computes for some blocks while memory answers for
// others.
//
// Each stage has a loop of its own. A prefetch whose page is not in the TLB holds up the instructions after it, and in
// a virtual machine that takes long. Only a loop that does little else has many such prefetches under way at once.
template <u32 kBlockSize, class... Stages>
EDGEPACK_HD void pipeline(u32 size, Stages... stages) {
  for (u32 first = 0; first < size + kBlockSize * (sizeof...(Stages) - 1); first += kBlockSize) {
    u32 begin = first + kBlockSize;
    auto run = [&](auto& stage) EDGEPACK_INLINED {
      if ((begin -= kBlockSize) >= size) return;  // It wraps around if the stage has not yet started.
      for (u32 i = begin, end = lesser(begin + kBlockSize, size); i < end; ++i) stage(i);
    };
    (run(stages), ...);
  }
}

// What a stage leaves for a later one, for the items that are between the two.
template <class T, u32 kSize = 256>
struct Ring {
  T items[kSize];

  EDGEPACK_HD T& operator[](u32 i) { return items[i % kSize]; }
};

}  // namespace edgepack::cpu
