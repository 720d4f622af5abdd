// A team is the threads that share one long loop, like one of CUDA's cooperative groups. Its methods are collective:
// all members call them together.
// A GPU has a second kind of team, the Warp of gpu/warp.cuh.
#pragma once

#include "target.h"

namespace edgepack {

struct Sums {
  u64 running;  // The sum over the members up to this one, inclusive.
  u64 total;
};

// A team of one thread.
struct SingleThread {
  static constexpr u32 kSize = 1;

  static EDGEPACK_HD u32 member() { return 0; }
  // The value of the first member whose value is not kNone, or else kNone.
  static EDGEPACK_HD u32 first(u32 value) { return value; }
  // A long loop asks this in every round, and may stop if it is true, since its result will then never be read.
  static EDGEPACK_HD bool interrupted(u64) { return false; }
  static EDGEPACK_HD Sums add(u64 value) { return {value, value}; }
};

}  // namespace edgepack
