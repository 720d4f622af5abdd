// Giving positions on the CPU.
#pragma once

#include <atomic>

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/positions.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace edgepack {

// Has the step's Placer place the edges that it has not yet, and records the step's sizes.
struct FinishPlacing : Placing {
  using Shape = Custom;

  StepTotals totals;
};
EDGEPACK_OPERATION(FinishPlacing);

namespace cpu {

// The whole of stage three, for one thread at a time. It meets the edges in order, so a node's first position is its
// real one. It thus needs no atomics on the map, and visits that once for each edge rather than three times.
//
// It follows the threads that decode. Whichever has finished a task places what is ready, unless another is doing so,
// and so no thread ever waits.
class Placer {
 public:
  explicit Placer(const Placing& step) : step_(step), next_position_(step.known.get()) {}

  // Says that task number `task` has written its edges, which end at `end`.
  void follow(u64 task, u32 end, Workers& workers) {
    finished_[task % kTasks].store((task + 1) << 32 | end, std::memory_order_release);
    if (busy_.exchange(true, std::memory_order_acquire)) return;
    for (u64 found; (found = finished_[next_task_ % kTasks].load(std::memory_order_acquire)) >> 32 == next_task_ + 1;) {
      place_until(static_cast<u32>(found), workers);
      ++next_task_;
    }
    busy_.store(false, std::memory_order_release);
  }

  // Returns the number of new nodes.
  u32 finish(Workers& workers) {
    place_until(step_.size(), workers);
    return next_position_ - step_.known.get();
  }

 private:
  // A thread that is more tasks ahead than this only leaves more to finish().
  static constexpr u32 kTasks = 256;

  void place_until(u32 end, Workers& workers) {
    while (next_edge_ < end && !workers.interrupted()) {
      u32 stop = lesser<u64>(next_edge_ + kGrain, end);
      step_.nodes.positions.is_hashed() ? place_hashed(next_edge_, stop) : place_directly(next_edge_, stop);
      next_edge_ = stop;
    }
  }

  // Whether a node is new is as good as random, so this loop has no branch.
  void place_directly(u32 begin, u32 end) {
    const u32* neighbors = step_.edges.neighbors;
    u32 *map = step_.nodes.positions.words, *indices = step_.nodes.indices, *out = &step_.neighbor_position(0);
    u32 next = next_position_, unwanted;
    neighbors += begin, out += begin;
    pipeline<2 * kBurst>(
        end - begin, [&](u32 i) EDGEPACK_INLINED { __builtin_prefetch(map + neighbors[i], 1); },
        [&](u32 i) EDGEPACK_INLINED {
          u32 index = neighbors[i], known = map[index], is_new = known == kNone;
          out[i] = map[index] = lesser(known, next);
          u32* const targets[] = {&unwanted, indices + next};
          *targets[is_new] = index;
          next += is_new;
        });
    next_position_ = next;
  }

  void place_hashed(u32 begin, u32 end) {
    const PositionMap map = step_.nodes.positions;
    const u32 *center_trees = step_.center_trees, *centers = step_.edges.centers + step_.edges.begin.get();
    u32 *indices = step_.nodes.indices, *trees = step_.nodes.trees, *out = &step_.neighbor_position(0);
    u32 next = next_position_;
    for (u32 size; begin < end; begin += size) {
      const u32* neighbors = step_.edges.neighbors + begin;
      u32 own_trees[kStage], homes[kStage];
      size = lesser(end - begin, kStage);
      for (u32 i = 0; i < size; ++i) own_trees[i] = trees ? center_trees[centers[begin + i]] : 0;
      for (u32 i = 0; i < size; ++i) homes[i] = map.home_in(own_trees[i], neighbors[i]);
      for (u32 i = 0; i < size; ++i) {
        __builtin_prefetch(&map.at(homes[i]), 1);
        __builtin_prefetch(&map.at(homes[i]) + 2 * (kProbedAtOnce - 1), 1);
      }
      for (u32 i = 0; i < size; ++i) {
        u32 index = neighbors[i], tree = own_trees[i];
        auto in_tree = [&](u32 position) { return !trees || trees[position] == tree; };
        u32 position = out[begin + i] = map.find_or_add_alone(skip_others(map, homes[i], index), index, next, in_tree);
        if (position != next) continue;
        if (trees) trees[next] = tree;
        indices[next++] = index;
      }
    }
    next_position_ = next;
  }

  static constexpr u32 kProbedAtOnce = 4;

  // Passes the first few slots from `slot` on that hold other values. It has no branch on them, which would be random.
  static EDGEPACK_HD u32 skip_others(const PositionMap& map, u32 slot, u32 value) {
    if (u64{slot} + kProbedAtOnce >= map.slots) return slot;
#if defined(__AVX2__)
    __m256i held = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&map.at(slot)));
    __m256i ends =
        _mm256_cmpeq_epi32(held, _mm256_set1_epi32(value)) | _mm256_cmpeq_epi32(held, _mm256_set1_epi32(kNone));
    u32 found = _mm256_movemask_pd(_mm256_castsi256_pd(ends));  // A slot's top bit is in its value.
#else
    u32 found = 0;
    for (u32 k = 0; k < kProbedAtOnce; ++k)
      found |= ((map.value_at(slot + k) == value) | (map.value_at(slot + k) == kNone)) << k;
#endif
    return slot + trailing_zeros(found | 1 << kProbedAtOnce);
  }

  const Placing step_;
  u32 next_position_, next_edge_ = 0;
  u64 next_task_ = 0;
  std::atomic<bool> busy_{false};           // Whoever sets it may use next_position_, next_edge_ and next_task_.
  std::atomic<u64> finished_[kTasks] = {};  // Each is (a task's number + 1) << 32 | the end of its edges.
};

inline void run(const FinishPlacing& op, Custom, Workers& workers) {
  op.totals.record(op, workers.placer->finish(workers));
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
