// The arrays in which a batch grows.
#pragma once

#include "ops/position_map.h"

namespace edgepack {

// One node type's part of the batch, by position.
struct Nodes {
  u32* indices;           // An unknown seed has kNone.
  u64* unknown_keys;      // Only the entries of unknown seeds are written.
  u32* trees;             // The number of each node's seed. It is null unless the batch is disjoint.
  PositionMap positions;  // From index to position. In a disjoint batch, each tree has entries of its own.

  // Inserts a node into the map, and returns its slot. In a disjoint batch, the node must be new to its tree.
  EDGEPACK_HD u32 insert(u32 index, u32 tree, u32 position) const {
    if (!trees) return positions.insert(index, position);
    return positions.insert_in(tree, index, position, [](u32) { return false; });
  }
};

// One relation's part of the batch.
struct Edges {
  u32* neighbors;  // Both ends are positions.
  u32* centers;
  u64* ids;    // It is null unless the relation has edge ids.
  u64* times;  // These two are null unless the batch carries them.
  double* weights;
};

}  // namespace edgepack
