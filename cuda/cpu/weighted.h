// Weighted draws without replacement.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/methods/weighted.h"

namespace edgepack::cpu {

// One centre's draws depend on each other, and each is a chain of loads. So many centres make their draw j together.
// With so few draws, a list of the edges taken is faster than PickSuccessive's tree, and gives the same points.
class SuccessiveLanes {
 public:
  static constexpr u32 kLanes = 32, kMostDraws = 32;

  // Of a short row, the draws read most. So it is fetched whole, and a long one draw by draw.
  SuccessiveLanes(const PickSuccessive& op, bool short_rows) : op_(op), short_rows_(short_rows) {}

  // The centre must have more edges of some weight than it draws.
  void add(u32 center) {
    centers_[size_++] = center;
    if (size_ == kLanes) flush();
  }

  void flush() {
    if (size_ == 0) return;
    const Column weights = op_.graph.weights;
    const u32 size = std::exchange(size_, 0), fanout = op_.fanout;
    WeightedRow rows[kLanes];
    Random randoms[kLanes];
    Pick* picks[kLanes];
    u64 left[kLanes], points[kLanes] = {};
    for (u32 c = 0; c < size; ++c) weights.prefetch_directory((rows[c] = op_.weighted_rows[centers_[c]]).sums);
    for (u32 c = 0; c < size; ++c)
      randoms[c] = op_.random_of(centers_[c]), picks[c] = op_.picks + op_.offsets[centers_[c]];
    for (u32 c = 0; c < size; ++c)
      short_rows_ ? weights.prefetch_numbers(rows[c].sums, rows[c].candidates)
                  : weights.prefetch_get(rows[c].sums, rows[c].candidates - 1);
    for (u32 c = 0; c < size; ++c) left[c] = weights.sum(rows[c].sums, rows[c].candidates);

    for (u32 j = 0; j < fanout; ++j) {
      for (u32 c = 0; c < size; ++c) points[c] = randoms[c][j].below64(left[c]);
      u64 placed[kLanes];
      place(points, j, placed);
      if (!short_rows_)
        for (u32 c = 0; c < size; ++c) weights.prefetch_count_to(rows[c].sums, rows[c].candidates - 1, placed[c]);
      if (j + 1 == fanout) {
        for (u32 c = 0; c < size; ++c)
          picks[c][j] = {centers_[c], weights.item_at(rows[c].sums, rows[c].candidates, placed[c])};
        return;
      }
      u64 starts[kLanes] = {}, lengths[kLanes] = {};
      for (u32 c = 0; c < size; ++c) {
        Item item = weights.item_around(rows[c].sums, rows[c].candidates, placed[c]);
        picks[c][j] = {centers_[c], item.place};
        starts[c] = item.start, left[c] -= lengths[c] = item.end - item.start;
      }
      take(points, placed, starts, lengths, j);
    }
  }

 private:
  // Moves each point past the weight of the edges that were taken before it.
  void place(const u64* points, u32 taken, u64* placed) const {
    for (u32 c = 0; c < kLanes; ++c) placed[c] = points[c];
    for (u32 q = 0; q < taken; ++q)
      for (u32 c = 0; c < kLanes; ++c) placed[c] += blend<u64>(cuts_[q][c] <= points[c], lengths_[q][c], 0);
  }

  void take(const u64* points, const u64* placed, const u64* starts, const u64* lengths, u32 j) {
    for (u32 q = 0; q < j; ++q)
      for (u32 c = 0; c < kLanes; ++c) cuts_[q][c] -= blend<u64>(cuts_[q][c] > points[c], lengths[c], 0);
    for (u32 c = 0; c < kLanes; ++c) cuts_[j][c] = starts[c] - (placed[c] - points[c]), lengths_[j][c] = lengths[c];
  }

  const PickSuccessive& op_;
  const bool short_rows_;
  u32 centers_[kLanes], size_ = 0;
  // For each edge taken: where it was cut out, counted in the weight that is left, and its own weight.
  u64 cuts_[kMostDraws][kLanes], lengths_[kMostDraws][kLanes];
};

inline void run(const PickSuccessive& op, Map, Workers& workers) {
  constexpr u64 kDrawsBetweenPolls = 64, kEdgesForEachDraw = 48;
  for_ranges(workers, op.size(), 4 * kCentersInTask, [&](u64 begin, u64 end) {
    SuccessiveLanes short_rows(op, true), long_rows(op, false);
    for (u64 center = begin; center < end; ++center) {
      const WeightedRow& row = op.weighted_rows[center];
      if (op.fanout <= SuccessiveLanes::kMostDraws && row.positive > op.fanout)
        (row.candidates <= kEdgesForEachDraw * op.fanout ? short_rows : long_rows).add(center);
      else
        op.pick(center, [&](u32 j) { return (j + 1) % kDrawsBetweenPolls == 0 && workers.interrupted(); });
    }
    short_rows.flush(), long_rows.flush();
  });
}

}  // namespace edgepack::cpu
