// A concurrent map from a 32-bit value to the smallest place at which it was seen.
// The smallest wins whatever the order of threads, which is what makes batches reproducible.
#pragma once

#include "target.h"

namespace edgepack {

// Empty when all its bytes are 0xff.
struct Firsts {
  u32* words;  // Direct: a place for every value. Hashed: (place, value) pairs, 8-byte aligned.
  u32 slots;   // Hashed: more than will be filled. Direct: 0.

  EDGEPACK_HD u32 home(u32 value) const {
    if (!slots) return value;
    u64 hash = value * 0x9e3779b97f4a7c15ull;
    return ((hash ^ hash >> 32) * 0xd6e8feb86659fd93ull >> 32) * slots >> 32;
  }

  EDGEPACK_HD u32& place(u32 slot) const { return words[slots ? 2 * u64{slot} : slot]; }

  // Returns the value's slot. `value` is not kNone.
  EDGEPACK_HD u32 insert(u32 value, u32 place) const {
    if (!slots) return atomic_min(words + value, place), value;
    u64 pair = u64{value} << 32 | place;
    for (u32 slot = home(value);; slot = next(slot)) {
      u64* p = reinterpret_cast<u64*>(words) + slot;
      u64 old = atomic_swap_if(p, ~u64{0}, pair);
      if (old == ~u64{0}) return slot;
      if (old >> 32 != value) continue;
      if (pair < old) atomic_min(p, pair);
      return slot;
    }
  }

  // The place of a value that an earlier operation inserted into a hashed map.
  EDGEPACK_HD u32 find(u32 value) const {
    u32 slot = home(value);
    while (words[2 * u64{slot} + 1] != value) slot = next(slot);
    return place(slot);
  }

  EDGEPACK_HD u32 next(u32 slot) const { return slot + 1 == slots ? 0 : slot + 1; }
};

}  // namespace edgepack
