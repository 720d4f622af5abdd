// Chooses among each centre's edges in proportion to their weights, by searching the row's running sums.
#pragma once

#include "sampling/method.h"

namespace edgepack {

// The candidates of one centre.
struct alignas(16) WeightedRow {
  ColumnRow sums;
  u32 candidates;
  u32 positive;  // How many of them have any weight.
};

struct CountWeighted : Counting {
  WeightedRow* weighted_rows;
  bool replace;

  EDGEPACK_HD u64 operator()(u64 center) const {
    u32 candidates = read_row(center);
    WeightedRow row{{}, candidates, candidates};
    if (candidates) {
      NodeEdges edges = edges_of(center);
      row.sums = edges.row_of(graph.weights);
      if (graph.zeros) row.positive -= graph.zeros.sum(edges.row_of(graph.zeros), candidates);
    }
    weighted_rows[center] = row;
    return picks_among(row.positive, fanout, replace);
  }
};
EDGEPACK_OPERATION(CountWeighted);

struct Weighted : ForEachPick {
  const WeightedRow* weighted_rows;
  Pick* picks;

  // The rank of the j-th of a centre's edges that have any weight.
  EDGEPACK_HD u32 positive_rank(u32 center, const WeightedRow& row, u32 j) const {
    if (row.positive == row.candidates) return j;
    ColumnRow zeros = edges_of(center).row_of(graph.zeros);
    return partition_point(j, row.candidates, [&](u32 rank) { return rank + 1 - graph.zeros.get(zeros, rank) <= j; });
  }
};

// Serves draws with replacement, and steps in which every centre takes all its edges.
struct PickWeighted : Weighted {
  bool replace;

  EDGEPACK_HD void operator()(u32 center, u32 j, u64 number) const {
    WeightedRow row = weighted_rows[center];
    u32 rank;
    if (replace) {
      u64 point = random_of(center)[j].below64(graph.weights.sum(row.sums, row.candidates));
      rank = graph.weights.item_at(row.sums, row.candidates, point);
    } else {
      rank = positive_rank(center, row, j);
    }
    picks[number] = {center, rank};
  }
};
EDGEPACK_OPERATION(PickWeighted);

// Draws without replacement, so one thread makes all of a centre's draws. Each is a point in the weight that is left,
// and a search tree of the edges taken says how much to skip to place that point in the row. As each edge in the tree
// is a pivot chosen by weight, its depth is logarithmic in the ratio of the total to the smallest weight.
struct PickSuccessive : Weighted {
  using Shape = Map;

  struct Taken {
    u64 start;  // Where its weight starts, less the weight taken in its left subtree.
    u64 skip;   // Its own weight and that subtree's.
    u32 left, right;
  };

  Taken* trees;  // A node for each pick.

  EDGEPACK_HD u64 size() const { return active_centers(); }

  EDGEPACK_HD void operator()(u32 center) const {
    pick(center, [](u32) { return false; });
  }

  // `abandon(j)` is asked before draw j, since a centre may have millions.
  template <class Abandon>
  EDGEPACK_HD void pick(u32 center, Abandon abandon) const {
    WeightedRow row = weighted_rows[center];
    Pick* own = picks + offsets[center];
    if (row.positive <= fanout) {
      for (u32 j = 0; j < row.positive && !abandon(j); ++j) own[j] = {center, positive_rank(center, row, j)};
      return;
    }
    Taken* tree = trees + offsets[center];
    Random random = random_of(center);
    u64 left = graph.weights.sum(row.sums, row.candidates);
    for (u32 j = 0; j < fanout && !abandon(j); ++j) {
      u64 point = random[j].below64(left);
      Item item = graph.weights.item_around(row.sums, row.candidates, descend(tree, j, point, 0));
      own[j] = {center, item.place};
      if (j + 1 == fanout) return;
      u64 weight = item.end - item.start;
      descend(tree, j, point, weight);
      tree[j] = {item.start, weight, kNone, kNone};
      left -= weight;
    }
  }

  // Returns `point` moved past the `size` edges taken. With a `weight`, it also links node `size` in at that place.
  static EDGEPACK_HD u64 descend(Taken* tree, u32 size, u64 point, u64 weight) {
    for (u32 at = size ? 0 : kNone; at != kNone;) {
      Taken& node = tree[at];
      bool before = point < node.start;
      u32& link = before ? node.left : node.right;
      at = link;
      if (!before) point += node.skip;
      if (before && weight) node.start -= weight, node.skip += weight;
      if (at == kNone && weight) link = size;
    }
    return point;
  }
};
EDGEPACK_MIN_BLOCKS(PickSuccessive, 3);
EDGEPACK_OPERATION(PickSuccessive);

// `may_collide` says whether any centre can have more edges than it draws without replacement.
inline void choose_by_weight(ChooseStage& stage, bool replace, bool may_collide) {
  auto [centers, picks] = stage.bounds;
  WeightedRow* rows = stage.scratch<WeightedRow>(centers);
  stage.count(CountWeighted{stage.counting, rows, replace});
  Weighted weighted{{stage.choosing}, rows, stage.picks(Place::kRank)};
  if (may_collide)
    stage.launch(PickSuccessive{weighted, stage.scratch<PickSuccessive::Taken>(picks)}, centers);
  else
    stage.launch(PickWeighted{weighted, replace}, picks);
}

}  // namespace edgepack
