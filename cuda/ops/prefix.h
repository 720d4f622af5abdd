// The result of a scan: sums within tiles, and sums over tiles. Readers add the two, which saves a pass.
#pragma once

#include "table/bits.h"

namespace edgepack {

constexpr u32 kSmallestTile = 256;

// A scan's ticket holds all ones while no scan is running, so that filling a Status with ones prepares it.
constexpr u32 kIdleTicket = ~0u;

template <class T>
struct Prefix {
  using Sum = T;

  // Wide sums are of rows, each a chain of dependent loads that gets a GPU thread to itself.
  static constexpr u32 kTile = sizeof(T) == 8 ? kSmallestTile : 4 * kSmallestTile;

  T* within;    // One for each item.
  T* tiles;     // One for each kTile items.
  u32* ticket;  // A GPU's blocks count themselves here, to learn which is the last. See kIdleTicket.

  // The sum of the items before item i.
  EDGEPACK_HD T operator[](u64 i) const { return tiles[i / kTile] + within[i]; }

  // The item, out of `size`, that contributed unit number `unit` of the total.
  EDGEPACK_HD u64 owner(T unit, u64 size) const {
    u64 tile = partition_point(u64{1}, (size + kTile - 1) / kTile, [&](u64 t) { return tiles[t] <= unit; }) - 1;
    T rest = unit - tiles[tile];
    u64 begin = tile * kTile;
    return partition_point(begin + 1, lesser(begin + kTile, size), [&](u64 i) { return within[i] <= rest; }) - 1;
  }
};

}  // namespace edgepack
