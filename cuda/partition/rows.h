// Finds where each wanted row of a partitioned feature table is: in this rank's own part, in its cache, or on another
// rank. A row of the last kind is requested once, however often it is wanted. Gather then reads them all by address.
#pragma once

#include "ops/operation.h"
#include "ops/pair_set.h"
#include "ops/selection.h"

namespace edgepack {

// Copies of other ranks' rows. Only nodes have any, so a row's number fits 32 bits.
struct RowCache {
  PositionMap places;  // From a row's number to its place in `values`. Its words are null if there is no cache.
  const char* values;
};

struct IndexCache {
  using Shape = Map;

  Ids rows;
  PositionMap places;

  EDGEPACK_HD u64 size() const { return rows.size; }
  EDGEPACK_HD void operator()(u64 i) const { places.insert(rows[i], i); }
};
EDGEPACK_OPERATION(IndexCache);

struct LocateRows {
  using Shape = Map;

  Selection selection;
  u64 stride;
  u64 first_own, own_count;
  const char* own_values;
  RowCache cache;

  PairSet requested;  // It starts empty.
  u32* askers;        // For each of that set's slots, the item whose request stands for all that want its row.
  u32* set_slots;     // For each item, its row's slot in the set; or kNone if its source is known already.
  u32* requests;      // For each item, a row's number in `words` words. It is all ones unless the item is an asker.
  u32 words;
  const char** sources;

  EDGEPACK_HD u64 size() const { return selection.ids.size; }

  // Returns null if the row is elsewhere.
  EDGEPACK_HD const char* find_here(u64 row) const {
    if (row - first_own < own_count) return own_values + (row - first_own) * stride;
    u32 place = cache.places.words ? cache.places.find(row) : kNone;
    return place == kNone ? nullptr : cache.values + place * stride;
  }

  EDGEPACK_HD void operator()(u64 i) const {
    u64 row = selection.row(i), request = kNoRow;
    set_slots[i] = kNone;
    if (!(sources[i] = row == kNoRow ? nullptr : find_here(row)) && row != kNoRow) {
      PairSet::Inserted found = requested.insert_word(row);
      set_slots[i] = found.slot;
      if (found.is_new) askers[found.slot] = i, request = row;
    }
    for (u32 word = 0; word < words; ++word) requests[i * words + word] = request >> 32 * word;
  }
};
EDGEPACK_OPERATION(LocateRows);

// Completes the sources, once the requested rows have come.
struct LocateReplies {
  using Shape = Map;

  u64 count, stride;
  const u32 *askers, *set_slots;
  const u32* slots;  // Each request's place among the replies; see partition/route.h.
  const char* replies;
  const char** sources;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD void operator()(u64 i) const {
    if (set_slots[i] != kNone) sources[i] = replies + slots[askers[set_slots[i]]] * stride;
  }
};
EDGEPACK_OPERATION(LocateReplies);

}  // namespace edgepack
