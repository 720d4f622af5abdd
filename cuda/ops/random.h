// A counter-based generator: a draw is a function of (seed, hop, position, draw) and of nothing else.
#pragma once

#include "target.h"

namespace edgepack {

struct Random {
  u64 state;

  // The generator for one value of the next counter: output `counter` of SplitMix64 started at `state`.
  EDGEPACK_HD Random operator[](u64 counter) const {
    u64 x = state + (counter + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return {x ^ x >> 31};
  }

  // A number below `bound`. Each one's probability is within 2^-64 of 1 / bound.
  EDGEPACK_HD u32 below(u32 bound) const { return multiply_high(state, bound); }
  EDGEPACK_HD u64 below64(u64 bound) const { return multiply_high(state, bound); }
};

}  // namespace edgepack
