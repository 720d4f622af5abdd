// The two-way map between a node's key and its index, the key's unsigned rank.
#pragma once

#include "table/ascending.h"

namespace edgepack {

struct Keys {
  Ascending sorted;  // Its pointers are null where the keys are consecutive.
  u64 first;
  u32 size;

  EDGEPACK_HD u64 key(u32 index) const { return sorted.groups ? sorted[index] : first + index; }

  // Fetches what key() will load last. The keys must not be consecutive.
  EDGEPACK_HD void prefetch_key(u32 index) const { sorted.prefetch_difference(index); }

  // Returns kNone for an unknown key.
  EDGEPACK_HD u32 index(u64 key) const {
    if (sorted.groups) return sorted.find(key, size);
    return key - first < size ? static_cast<u32>(key - first) : kNone;
  }
};

}  // namespace edgepack
