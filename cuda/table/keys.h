// The two-way map between a node's key and its index, the key's unsigned rank.
#pragma once

#include "table/ascending.h"

namespace edgepack {

struct Keys {
  Ascending sorted;  // Null where the keys are first, first + 1, ...
  u64 first;
  u32 size;

  EDGEPACK_HD u64 key(u32 index) const { return sorted.groups ? sorted[index] : first + index; }

  // kNone for an unknown key.
  EDGEPACK_HD u32 index(u64 key) const {
    if (sorted.groups) return sorted.find(key, size);
    return key - first < size ? static_cast<u32>(key - first) : kNone;
  }
};

}  // namespace edgepack
