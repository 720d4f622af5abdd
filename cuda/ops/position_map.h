// A concurrent map from a 32-bit value to the smallest position at which it was inserted.
// The smallest is kept whatever the order of threads, which is what makes batches reproducible.
#pragma once

#include "target.h"

namespace edgepack {

EDGEPACK_HD u32 hash_below(u64 value, u32 bound) {
  u64 hash = value * 0x9e3779b97f4a7c15ull;
  return ((hash ^ hash >> 32) * 0xd6e8feb86659fd93ull >> 32) * bound >> 32;
}

// A direct map has a word for every possible value, which is that value's slot. A hashed map has two words in each
// slot, the position and then the value, and probes linearly. Either is empty when all its bytes are 0xff.
struct PositionMap {
  u32* words;  // In a hashed map they are aligned to 8 bytes.
  u32 slots;   // A hashed map has more than will be filled. A direct map has 0.
  // If this is not 0, each group's searches start in so many slots of its own, which then stay in the cache while a
  // thread works on that group. No group may have more values than fit there.
  u32 group_slots = 0;

  EDGEPACK_HD bool is_hashed() const { return slots; }
  // The slot at which the search for a value starts.
  EDGEPACK_HD u32 home(u32 value) const { return slots ? home_in(0, value) : value; }
  EDGEPACK_HD u32 home_in(u32 group, u32 value) const {
    return group * group_slots + hash_below(u64{group} << 32 | value, group_slots ? group_slots : slots);
  }
  // The position in a slot.
  EDGEPACK_HD u32& at(u32 slot) const { return words[slots ? 2 * u64{slot} : slot]; }

  // Returns the value's slot. The value must not be kNone.
  EDGEPACK_HD u32 insert(u32 value, u32 position) const {
    if (!slots) return atomic_min(words + value, position), value;
    return insert_in(0, value, position, [](u32) { return true; });
  }

  // For a hashed map in which each group has values of its own. A slot does not store the group, so
  // `in_group(position)` says whether an equal value, inserted at that position, belongs to this one.
  template <class InGroup>
  EDGEPACK_HD u32 insert_in(u32 group, u32 value, u32 position, InGroup in_group) const {
    u64 pair = u64{value} << 32 | position;
    for (u32 slot = home_in(group, value);; slot = next(slot)) {
      u64* p = reinterpret_cast<u64*>(words) + slot;
      u64 old = atomic_swap_if(p, ~u64{0}, pair);
      if (old == ~u64{0}) return slot;
      if (old >> 32 != value || !in_group(static_cast<u32>(old))) continue;
      if (pair < old) atomic_min(p, pair);
      return slot;
    }
  }

  // For a hashed map that no other thread is using. It searches from `slot` on, and returns the value's position, which
  // is `position` if the value is new.
  template <class InGroup>
  EDGEPACK_HD u32 find_or_add_alone(u32 slot, u32 value, u32 position, InGroup in_group) const {
    for (;; slot = next(slot)) {
      if (value_at(slot) == kNone) return value_at(slot) = value, at(slot) = position;
      if (value_at(slot) == value && in_group(at(slot))) return at(slot);
    }
  }

  // Returns the position of a value that an earlier operation inserted, or kNone.
  EDGEPACK_HD u32 find(u32 value) const {
    u32 slot = home(value);
    while (slots && value_at(slot) != value && value_at(slot) != kNone) slot = next(slot);
    return at(slot);
  }

  EDGEPACK_HD u32& value_at(u32 slot) const { return words[2 * u64{slot} + 1]; }
  EDGEPACK_HD u32 next(u32 slot) const { return slot + 1 == slots ? 0 : slot + 1; }
};

}  // namespace edgepack
