// Stage three of a step: giving each neighbour a position. It needs the decoded edges and nothing of the graph.
//
// New nodes must take positions in order of first appearance, whatever the order of threads. So edge e inserts its
// neighbour with the provisional position `known + e`, and the map keeps the smallest. The edges whose number was kept
// are the first appearances, and a scan over them gives the real positions.
#pragma once

#include "sampling/decode.h"
#include "sampling/nodes.h"

namespace edgepack {

struct Placing {
  DecodedEdges edges;
  const u32* center_trees;  // By position. It is null unless the batch is disjoint.
  Nodes nodes;              // Those of the neighbours' type.
  DeviceCount known;        // How many of those there were before this step.
  u32* neighbor_positions;  // The relation's array, which this stage fills.

  u32* slots;         // Each edge's slot in the map. Where a slot is an index, this is the array `edges.neighbors`.
  Prefix<u32> ranks;  // For each edge, how many earlier ones found a new node.

  EDGEPACK_HD u64 size() const { return edges.size(); }
  EDGEPACK_HD u32 tree_of(u32 edge) const { return center_trees[edges.centers[edges.begin.get() + edge]]; }
  EDGEPACK_HD u32& neighbor_position(u32 edge) const { return neighbor_positions[edges.begin.get() + edge]; }

  EDGEPACK_HD void append_node(u32 edge, u32 position) const {
    nodes.indices[position] = edges.neighbors[edge];
    if (nodes.trees) nodes.trees[position] = tree_of(edge);
  }
};

// Where a step's sizes are recorded once its nodes have been counted.
struct StepTotals {
  StepCounts* counts;
  u64 *hop_nodes, *hop_edges;  // The batch's entries of nodes_per_hop and edges_per_hop.
  Limit node_limit;
  BatchStatus* status;

  // Only one thread may call this.
  EDGEPACK_HD void record(const Placing& step, u32 new_nodes) const {
    u64 known = step.known.get(), new_edges = step.size();
    if (node_limit.refuses(known + new_nodes, *status)) {
      counts->edges_end = step.edges.begin.get();
      new_nodes = new_edges = 0;
    }
    counts->nodes_end = known + new_nodes;
    *hop_nodes += new_nodes;
    *hop_edges += new_edges;
  }
};

// In a disjoint batch, an insert looks up the trees of other edges. So it cannot be made while edges are being written.
struct InsertPerTree : Placing {
  using Shape = Map;

  EDGEPACK_HD void operator()(u64 edge) const {
    u32 old = known.get(), tree = tree_of(edge);
    slots[edge] = nodes.positions.insert_in(tree, edges.neighbors[edge], old + edge, [&](u32 position) {
      return tree == (position < old ? nodes.trees[position] : tree_of(position - old));
    });
  }
};
EDGEPACK_OPERATION(InsertPerTree);

struct RankNewNodes : Placing {
  using Shape = Scan;

  StepTotals totals;

  EDGEPACK_HD Prefix<u32> prefix() const { return ranks; }

  // It copies the map's answer to the edge, so that AssignPositions never reads the map while it writes there.
  EDGEPACK_HD u32 operator()(u64 edge) const {
    return (neighbor_position(edge) = nodes.positions.at(slots[edge])) == known.get() + edge;
  }

  EDGEPACK_HD void finish(u32 new_nodes) const { totals.record(*this, new_nodes); }
};
EDGEPACK_OPERATION(RankNewNodes);

// Replaces provisional positions by real ones, and appends the new nodes.
struct AssignPositions : Placing {
  using Shape = Map;

  bool updates_map;  // It need not, if no later step adds nodes of this type.

  EDGEPACK_HD void operator()(u64 edge) const {
    u32 old = known.get(), provisional = neighbor_position(edge);
    if (provisional < old) return;
    u32 position = neighbor_position(edge) = old + ranks[provisional - old];
    if (provisional != old + edge) return;
    append_node(edge, position);
    if (updates_map) nodes.positions.at(slots[edge]) = position;
  }
};
EDGEPACK_OPERATION(AssignPositions);

}  // namespace edgepack
