// A concurrent map from a 32-bit value to the smallest place at which it was seen.
// The smallest wins whatever the order of threads, which is what makes batches reproducible.
#pragma once

#include "target.h"

namespace edgepack {

EDGEPACK_HD u32 hash_below(u64 value, u32 bound) {
  u64 hash = value * 0x9e3779b97f4a7c15ull;
  return ((hash ^ hash >> 32) * 0xd6e8feb86659fd93ull >> 32) * bound >> 32;
}

// Empty when all its bytes are 0xff.
struct Firsts {
  u32* words;  // Direct: a place for every value. Hashed: (place, value) pairs, 8-byte aligned.
  u32 slots;   // Hashed: more than will be filled. Direct: 0.

  EDGEPACK_HD u32 home(u32 value) const { return slots ? hash_below(value, slots) : value; }
  EDGEPACK_HD u32& place(u32 slot) const { return words[slots ? 2 * u64{slot} : slot]; }

  // Returns the value's slot. `value` is not kNone.
  EDGEPACK_HD u32 insert(u32 value, u32 place) const {
    if (!slots) return atomic_min(words + value, place), value;
    return insert_in(0, value, place, [](u32) { return true; });
  }

  // For a hashed map in which each group has values of its own. A slot has no room for the group, so
  // `in_group(place)` says whether an equal value, seen at that place, belongs to this one.
  template <class InGroup>
  EDGEPACK_HD u32 insert_in(u32 group, u32 value, u32 place, InGroup in_group) const {
    u64 pair = u64{value} << 32 | place;
    for (u32 slot = hash_below(u64{group} << 32 | value, slots);; slot = next(slot)) {
      u64* p = reinterpret_cast<u64*>(words) + slot;
      u64 old = atomic_swap_if(p, ~u64{0}, pair);
      if (old == ~u64{0}) return slot;
      if (old >> 32 != value || !in_group(static_cast<u32>(old))) continue;
      if (pair < old) atomic_min(p, pair);
      return slot;
    }
  }

  // The place of a value that an earlier operation inserted, or kNone.
  EDGEPACK_HD u32 find(u32 value) const {
    u32 slot = home(value);
    while (slots && words[2 * u64{slot} + 1] != value && words[2 * u64{slot} + 1] != kNone) slot = next(slot);
    return place(slot);
  }

  EDGEPACK_HD u32 next(u32 slot) const { return slot + 1 == slots ? 0 : slot + 1; }
};

}  // namespace edgepack
