// Random walks whose next step depends on the current node alone, and what all walks have in common.
#pragma once

#include "ops/ids.h"
#include "ops/operation.h"
#include "ops/random.h"
#include "ops/status.h"
#include "table/graph.h"

namespace edgepack {

// A result of 32-bit or 64-bit integers.
struct WalkArray {
  void* data;
  bool wide;

  EDGEPACK_HD i64 get(u64 i) const {
    return wide ? load(static_cast<const i64*>(data) + i) : load(static_cast<const std::int32_t*>(data) + i);
  }
  EDGEPACK_HD void set(u64 i, i64 value) const {
    if (wide)
      static_cast<i64*>(data)[i] = value;
    else
      static_cast<std::int32_t*>(data)[i] = value;
  }
};

// The state of one walk. Each step adds one to `length`, so a walk whose length is below the current column has ended.
struct Walker {
  Random random;
  u32 origin, previous, at;  // `previous` is kNone at the start and after a restart.
  u32 length;
};

// The edges by which a walk can leave a node: by rank if their weights count, and otherwise by entry.
struct OutEdges {
  EDGEPACK_HD OutEdges(const Graph& graph, u32 index, u32 degree, bool weighted)
      : graph(graph),
        degree(degree),
        weighted(weighted && degree),
        number(this->weighted ? graph.lists.rows.find(index) : kNone),
        sums(this->weighted ? graph.weights.row(number, degree) : ColumnRow{}),
        total(before(degree)) {}

  // The weight of the first `count` edges.
  EDGEPACK_HD u64 before(u32 count) const { return weighted ? graph.weights.sum(sums, count) : count; }

  EDGEPACK_HD u32 entry(u32 rank) const {
    return weighted && graph.order ? graph.order.entry(graph.order.row(number, degree), rank) : rank;
  }

  // Draws an entry in proportion to its weight. `total` must be positive.
  EDGEPACK_HD u32 draw(Random random) const {
    u64 point = random.below64(total);
    return entry(weighted ? graph.weights.item_at(sums, degree, point) : point);
  }

  const Graph& graph;
  u32 degree;
  bool weighted;
  u32 number;  // That of the row, if the weights count.
  ColumnRow sums;
  u64 total;
};

// Returns true with the probability `threshold` / 2^63. Integer thresholds give the same result on every target.
EDGEPACK_HD bool happens(Random random, u64 threshold) { return random.state >> 1 < threshold; }

// Each operation adds pick(relation, walker, row): the entry that the next step takes, or kNone at a dead end.
struct Walk {
  using Shape = Lockstep;

  Graph graph;        // The first hop's relation.
  const Graph* path;  // The relation of each hop. Only PathWalk reads it.
  u32 hops;
  u32 columns;
  bool weighted;
  u64 restart;     // The probability of a restart, as a threshold for `happens`.
  u64 bias[8][3];  // Only Node2vecWalk reads these, and walks/node2vec.h describes them.
  Random random;
  Ids starts;
  Status* status;
  u64* nodes;
  WalkArray indices, lengths;

  EDGEPACK_HD u64 size() const { return starts.size; }

  // The relation that leads to a column, and the keys of its node type.
  EDGEPACK_HD const Graph& relation(u32) const { return graph; }
  EDGEPACK_HD const Keys& keys_of(u32) const { return graph.keys; }

  // A restart stands in for the path's last hop, so that a column holds one node type.
  EDGEPACK_HD bool may_restart(u32 column) const { return restart && column % hops == 0; }

  EDGEPACK_HD Walker start(u64 i) const {
    u32 index = graph.keys.index(starts[i]);
    if (index == kNone) status->refuse(i);
    return {random[0][i], index, kNone, index, 1};
  }

  static EDGEPACK_HD Random next_random(const Walker& walker) { return walker.random[walker.length]; }

  EDGEPACK_HD void arrive(Walker& walker, u32 neighbor, bool may_restart) const {
    bool restarts = may_restart && happens(next_random(walker)[0], restart);
    walker.previous = restarts ? kNone : walker.at;
    walker.at = restarts ? walker.origin : neighbor;
    ++walker.length;
  }

  EDGEPACK_HD void write(u64 i, u32 column, u32 index, const Keys& keys) const {
    u64 cell = i * columns + column;
    nodes[cell] = index == kNone ? starts[i] : keys.key(index);
    indices.set(cell, index == kNone ? -1 : i64{index});
  }
};

// Walks over one relation within one node type, without weights.
struct UniformWalk : Walk {
  EDGEPACK_HD u32 pick(const Graph&, const Walker& walker, Row row) const {
    return row.degree ? next_random(walker).below(row.degree) : kNone;
  }
};
EDGEPACK_OPERATION(UniformWalk);

// Walks along a metapath, which it repeats, with or without weights.
struct PathWalk : Walk {
  EDGEPACK_HD const Graph& relation(u32 column) const { return path[(column - 1) % hops]; }
  EDGEPACK_HD const Keys& keys_of(u32 column) const { return column ? relation(column).targets : path->keys; }

  EDGEPACK_HD u32 pick(const Graph& relation, const Walker& walker, Row row) const {
    OutEdges out_edges(relation, walker.at, row.degree, weighted);
    return out_edges.total ? out_edges.draw(next_random(walker)) : kNone;
  }
};
EDGEPACK_MIN_BLOCKS(PathWalk, 4);
EDGEPACK_OPERATION(PathWalk);

}  // namespace edgepack
