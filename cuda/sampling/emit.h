// Writes a finished batch in the caller's types. It packs the arrays tightly, although only the device knows their
// sizes.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "sampling/counters.h"
#include "sampling/nodes.h"
#include "table/keys.h"

namespace edgepack {

// A result has a part for each number, which holds the node type and the relation of that number. Either may be absent.
struct PartShape {
  u64 nodes, edges;
  u32 index_bytes;
  bool has_trees, has_ids, has_times, has_weights;
};

// The offsets of a part's arrays, in bytes from its keys. Each is as aligned as DLPack asks.
struct PartLayout {
  u64 indices, trees, edge_index, ids, times, weights, end;
};

EDGEPACK_HD PartLayout part_layout(PartShape shape) {
  auto aligned = [](u64 bytes) { return (bytes + 255) / 256 * 256; };
  PartLayout at;
  at.indices = aligned(shape.nodes * 8);
  at.trees = at.indices + aligned(shape.nodes * shape.index_bytes);
  at.edge_index = at.trees + (shape.has_trees ? at.trees - at.indices : 0);
  at.ids = at.edge_index + aligned(2 * shape.edges * shape.index_bytes);
  u64 words = aligned(shape.edges * 8);
  at.times = at.ids + (shape.has_ids ? words : 0);
  at.weights = at.times + (shape.has_times ? words : 0);
  at.end = at.weights + (shape.has_weights ? words : 0);
  return at;
}

// The last step is the largest. If one part holds both its edges and its new nodes, Emit does the work of
// AssignPositions for it on the way, which saves a pass. Otherwise `known` and `first_edge` are the part's full sizes.
struct Unassigned {
  DeviceCount known, first_edge;
  Prefix<u32> ranks;
  const u32 *neighbors, *center_trees;
};

struct Emit {
  using Shape = Custom;

  Keys keys;
  Nodes nodes;
  Edges edges;
  DeviceCount node_count, edge_count;
  Unassigned unassigned;
  PartShape shape;  // Its sizes count only if `padded`.
  char* out;
  u64* offsets;  // It reads the offset of its part from the first of these, and writes the next part's to the second.
  BatchStatus* status;
  bool padded, strict;

  // The body for one item, with all that is the same for every item worked out.
  template <class T>
  struct Writer {
    const Emit& op;
    u32 nodes, edges, assigned_nodes, assigned_edges;
    PartShape shape;
    PartLayout at;
    char* start;

    EDGEPACK_HD explicit Writer(const Emit& op)
        : op(op),
          nodes(op.node_count.get()),
          edges(op.edge_count.get()),
          assigned_nodes(op.unassigned.known.get()),
          assigned_edges(op.unassigned.first_edge.get()),
          shape(op.shape) {
      if (!op.padded) shape.nodes = nodes, shape.edges = edges;
      at = part_layout(shape);
      start = op.out + load(op.offsets);
    }

    EDGEPACK_HD u64 size() const { return shape.nodes > shape.edges ? shape.nodes : shape.edges; }

    template <class U>
    EDGEPACK_HD void put(u64 offset, u64 i, U value) const {
      reinterpret_cast<U*>(start + offset)[i] = value;
    }

    EDGEPACK_HD void put_node(u64 position, u64 key, T index, T tree) const {
      put<u64>(0, position, key);
      put<T>(at.indices, position, index);
      if (shape.has_trees) put<T>(at.trees, position, tree);
    }

    EDGEPACK_HD void put_edge(u64 i, T neighbor, T center, i64 id) const {
      put<T>(at.edge_index, i, neighbor);
      put<T>(at.edge_index, shape.edges + i, center);
      if (shape.has_ids) put<i64>(at.ids, i, id);
    }

    // Item i is both the node at position i and the edge number i.
    EDGEPACK_HD void operator()(u64 i) const {
      if (i < assigned_nodes) {
        u32 index = op.nodes.indices[i];
        T tree = shape.has_trees ? op.nodes.trees[i] : 0;
        if (index == kNone)
          put_node(i, op.nodes.unknown_keys[i], -1, tree);
        else
          put_node(i, op.keys.key(index), index, tree);
      } else if (nodes <= i && i < shape.nodes) {
        put_node(i, 0, -1, -1);
      }
      if (i < edges) {
        u32 neighbor = op.edges.neighbors[i], center = op.edges.centers[i];
        if (i >= assigned_edges && neighbor >= assigned_nodes) {
          u32 first_appearance = neighbor - assigned_nodes;
          neighbor = assigned_nodes + op.unassigned.ranks[first_appearance];
          if (first_appearance == i - assigned_edges) {
            u32 index = op.unassigned.neighbors[first_appearance];
            put_node(neighbor, op.keys.key(index), index, shape.has_trees ? op.unassigned.center_trees[center] : 0);
          }
        }
        put_edge(i, neighbor, center, shape.has_ids ? op.edges.ids[i] : 0);
      } else if (i < shape.edges) {
        put_edge(i, -1, -1, -1);
      }
    }

    // Only one thread may call this.
    EDGEPACK_HD void finish() const {
      op.offsets[1] = start - op.out + at.end;
      BatchStatus& status = *op.status;
      status.outcome = (op.strict && status.refused != kNoFault) * kUnknownSeed |
                       (status.bad_time != kNoFault) * kTimeIsNan | (status.overflow.hop != kNone) * kOverflow |
                       (status.exhausted != kNoFault) * kNoNegative;
    }
  };

  template <class Loop>
  EDGEPACK_HD void with_writer(Loop loop) const {
    shape.index_bytes == 8 ? loop(Writer<i64>(*this)) : loop(Writer<std::int32_t>(*this));
  }
};
EDGEPACK_MIN_BLOCKS(Emit, 4);
EDGEPACK_OPERATION(Emit);

// Writes the positions of links' ends in the caller's type: one or two rows of `count`, each padded to `capacity`.
struct EmitPositions {
  using Shape = Map;

  const u32* positions;
  void* out;
  u64 count, capacity;
  u32 rows, index_bytes;

  EDGEPACK_HD u64 size() const { return rows * capacity; }

  EDGEPACK_HD void operator()(u64 i) const {
    u64 row = i >= capacity, place = i - row * capacity;
    i64 position = place < count ? i64{positions[row * count + place]} : -1;
    if (index_bytes == 8)
      static_cast<i64*>(out)[i] = position;
    else
      static_cast<std::int32_t*>(out)[i] = position;
  }
};
EDGEPACK_OPERATION(EmitPositions);

}  // namespace edgepack
