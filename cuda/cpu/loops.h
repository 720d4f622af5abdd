// The shapes of loop on the CPU.
#pragma once

#include <utility>

#include "cpu/threads.h"
#include "ops/prefix.h"
#include "ops/shapes.h"

namespace edgepack::cpu {

constexpr u64 kGrain = 8192;         // The items in one thread's task.
constexpr u64 kCentersInTask = 256;  // The same, where each item is a centre with all its draws.

// Each task works on its own copy of the operation, which the compiler knows that no store can change.
template <class Op>
void map(const Op& shared, Workers& workers, u64 grain) {
  for_ranges(workers, shared.size(), grain, [&](u64 begin, u64 end) {
    const Op op = shared;
    for (u64 i = begin; i < end; ++i) op(i);
  });
}

template <class Op>
void run(const Op& op, Map, Workers& workers) {
  map(op, workers, kGrain);
}

// `values(op, begin, end, out)` computes a run of items. The `grain` is a whole number of tiles.
template <class Op, class Values>
void scan(const Op& shared, Workers& workers, const Values& values, u64 grain = 4 * kSmallestTile) {
  auto prefix = shared.prefix();
  using T = typename decltype(prefix)::Sum;
  constexpr u64 kTile = decltype(prefix)::kTile;
  u64 size = shared.size();
  for_ranges(workers, size, grain, [&](u64 begin, u64 end) {
    const Op op = shared;
    values(op, begin, end, prefix.within);
    for (; begin < end; begin += kTile) {
      T sum = 0;
      for (u64 i = begin; i < lesser(begin + kTile, end); ++i) sum += std::exchange(prefix.within[i], sum);
      prefix.tiles[begin / kTile] = sum;
    }
  });
  if (workers.interrupted()) return;
  T total = 0;
  for (u64 tile = 0; tile * kTile < size; ++tile) total += std::exchange(prefix.tiles[tile], total);
  shared.finish(total);
}

template <class Op>
void run(const Op& shared, Scan, Workers& workers) {
  scan(shared, workers, [](const Op& op, u64 begin, u64 end, auto* out) {
    for (u64 i = begin; i < end; ++i) out[i] = op(i);
  });
}

// Calls body(item, j, unit) for the units in [begin, end). It searches only for the first unit's item.
template <class Op, class Body>
inline void for_units(const Op& op, u64 begin, u64 end, Body&& body) {
  auto prefix = op.prefix();
  u64 items = op.items();
  for (u64 item = prefix.owner(begin, items), unit = begin; unit < end; ++item) {
    u64 first = prefix[item], stop = item + 1 < items ? lesser(prefix[item + 1], end) : end;
    for (; unit < stop; ++unit) body(item, unit - first, unit);
  }
}

template <class Op>
void run(const Op& shared, Spread, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const Op op = shared;
    for_units(op, begin, end, op);
  });
}

}  // namespace edgepack::cpu
