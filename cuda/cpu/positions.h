// Giving positions on the CPU.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/positions.h"

namespace edgepack {

// The whole of stage three, for one thread. It meets the edges in order, so a node's first position is its real one. It
// thus needs no atomics, and visits the map once for each edge rather than three times.
struct PlaceInOrder : Placing {
  using Shape = Custom;

  StepTotals totals;
};
EDGEPACK_OPERATION(PlaceInOrder);

namespace cpu {

inline void run(const PlaceInOrder& shared, Custom, Workers& workers) {
  const PlaceInOrder op = shared;
  const PositionMap map = op.nodes.positions;
  const u32 *neighbors = op.edges.neighbors, *trees = op.nodes.trees;
  u32 size = op.size(), known = op.known.get(), next = known;
  for (u32 edge = 0; edge < size; ++edge) {
    if (edge % kGrain == kGrain - 1 && workers.interrupted()) return;
    if (u32 later = edge + kAhead; later < size)
      __builtin_prefetch(&map.at(trees ? map.home_in(op.tree_of(later), neighbors[later]) : map.home(neighbors[later])),
                         1);
    u32 tree = trees ? op.tree_of(edge) : 0;
    auto in_tree = [&](u32 position) { return !trees || trees[position] == tree; };
    u32 position = op.neighbor_position(edge) = map.find_or_add_alone(tree, neighbors[edge], next, in_tree);
    if (position == next) op.append_node(edge, next++);
  }
  op.totals.record(op, next - known);
}

inline void run(const RankNewNodes& shared, Scan, Workers& workers) {
  scan(shared, workers, [size = shared.size()](const RankNewNodes& op, u64 begin, u64 end, u32* out) {
    for (u64 edge = begin; edge < end; ++edge) {
      if (edge + kAhead < size) __builtin_prefetch(&op.nodes.positions.at(op.slots[edge + kAhead]));
      out[edge] = op(edge);
    }
  });
}

}  // namespace cpu
}  // namespace edgepack
