// Chooses among each centre's edges in proportion to their weights, by searching the row's running sums.
#pragma once

#include "ops/draw.h"

namespace edgepack {

struct Weighted : DrawByEdge {
  // The rank of the j-th edge of centre i that has any weight.
  EDGEPACK_HD u32 positive(u64 i, const Choices& some, u32 j) const {
    if (some.count == some.end) return j;
    ColumnRow zeros = graph.zeros.row(from.indices[first_center() + i]);
    return partition_point(j, some.end, [&](u32 rank) { return rank + 1 - graph.zeros.get(zeros, rank) <= j; });
  }
};

// With replacement, or where no centre has more edges than the fanout: an edge at a time.
struct PickWeighted : Weighted {
  EDGEPACK_HD void operator()(u64 i, u32 j, u64 e) const {
    Choices some = choices[i];
    u32 rank;
    if (replace) {
      u64 point = random_of(i)[j].below64(graph.weights.sum(some.sums, some.end));
      rank = graph.weights.count_to(some.sums, some.end, point);
    } else {
      rank = positive(i, some, j);
    }
    picks[e] = {static_cast<u32>(i), rank};
  }
};

// Without replacement, a centre at a time. Each draw is a point in the weight that is left, and a search tree of
// the edges taken says how much to skip to place that point in the row. As each is a pivot chosen by weight, the
// tree's depth is logarithmic in the ratio of the total to the smallest weight.
struct PickSuccessive : Weighted {
  using Shape = Map;

  struct Taken {
    u64 start;  // Where its weight starts, less the weight taken in its left subtree.
    u64 skip;   // Its own weight and that subtree's.
    u32 left, right;
  };
  static_assert(sizeof(Taken) == 3 * sizeof(u64));

  EDGEPACK_HD u64 size() const { return drawing(); }

  EDGEPACK_HD void operator()(u64 i) const {
    pick(i, [](u32) { return false; });
  }

  // `abandon(j)` is asked before draw j, since a centre may have millions.
  template <class Abandon>
  EDGEPACK_HD void pick(u64 i, Abandon abandon) const {
    Choices some = choices[i];
    Pick* mine = picks + offsets[i];
    if (some.count <= fanout) {
      for (u32 j = 0; j < some.count && !abandon(j); ++j) mine[j] = {static_cast<u32>(i), positive(i, some, j)};
      return;
    }
    Taken* tree = reinterpret_cast<Taken*>(spare) + offsets[i];
    Random random = random_of(i);
    u64 left = graph.weights.sum(some.sums, some.end);
    for (u32 j = 0; j < fanout && !abandon(j); ++j) {
      u64 point = random[j].below64(left);
      u32 rank = graph.weights.count_to(some.sums, some.end, descend(tree, j, point, 0));
      mine[j] = {static_cast<u32>(i), rank};
      if (j + 1 == fanout) return;
      u64 start = graph.weights.sum(some.sums, rank), weight = graph.weights.get(some.sums, rank) - start;
      descend(tree, j, point, weight);
      tree[j] = {start, weight, kNone, kNone};
      left -= weight;
    }
  }

  // Returns `point` moved past the `size` edges taken. With a `weight`, also links node `size` in at that place.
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

}  // namespace edgepack
