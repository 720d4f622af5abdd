// A concurrent set of pairs of indices, or of any 64-bit words but that of all ones.
#pragma once

#include "ops/position_map.h"

namespace edgepack {

// It probes linearly, and is empty when all its bytes are 0xff.
struct PairSet {
  u64* words;
  u32 slots;  // There must be more than will be filled, so that every search ends.

  EDGEPACK_HD void insert(u32 first, u32 second) const { insert_word(u64{first} << 32 | second); }
  EDGEPACK_HD bool holds(u32 first, u32 second) const { return holds_word(u64{first} << 32 | second); }

  // Of the threads that insert one word, exactly one learns that it is new.
  struct Inserted {
    u32 slot;
    bool is_new;
  };

  EDGEPACK_HD Inserted insert_word(u64 pair) const {
    for (u32 slot = hash_below(pair, slots);; slot = slot + 1 == slots ? 0 : slot + 1)
      if (u64 old = atomic_swap_if(words + slot, ~u64{0}, pair); old == ~u64{0} || old == pair)
        return {slot, old != pair};
  }

  // It must be called in a later operation than the inserts, since it reads through the read-only cache.
  EDGEPACK_HD bool holds_word(u64 pair) const {
    for (u32 slot = hash_below(pair, slots);; slot = slot + 1 == slots ? 0 : slot + 1)
      if (u64 word = load(words + slot); word == ~u64{0} || word == pair) return word == pair;
  }
};

}  // namespace edgepack
