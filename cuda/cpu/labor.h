// Offering edges on the CPU: a task decodes a run of them in order, and draws and sifts their numbers in vectors.
#pragma once

#include "cpu/lists.h"
#include "cpu/prefetch.h"
#include "sampling/methods/labor.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace edgepack::cpu {

class EdgeOfferer {
 public:
  explicit EdgeOfferer(const OfferEdges& op) : op_(op), numbers_(op.numbers()) {}

  // Offers `count` edges of the centre, from entry `first` on.
  void offer(u32 center, u32 first, u32 count) {
    const Lists& lists = op_.graph.lists;
    const Row row = op_.rows[center];
    const OfferedEdges offered = op_.offered_to(center);
    const u32 last_below_cutoff = offered.last_below_cutoff();
    const bool is_shared = count < row.degree;
    neighbors_[0] = first ? lists.neighbor(row, first - 1) : kNone;
    repeat_ = first ? op_.repeat_of(row, first - 1, neighbors_[0]) : 0;
    for (u32 size; count; first += size, count -= size) {
      decode_neighbors(lists, row, first, size = lesser(count, kRun), neighbors_ + 1);
      draw_numbers(size);
      u32 low = op_.is_second_round ? last_below_cutoff + 1 : 0;
      u32 high = op_.is_second_round ? offered.largest_wanted() : last_below_cutoff;
      for (u32 j = 0, sifted = high < low ? 0 : sift(size, low, high); j < sifted; ++j) {
        u32 number = drawn_[sifted_[j]], entry = first + sifted_[j];
        is_shared ? offered.offer(number, entry, atomic_keep_smaller) : offered.offer(number, entry, keep_smaller);
      }
      neighbors_[0] = neighbors_[size];
    }
  }

 private:
  static constexpr u32 kRun = 512, kLanes = 16;

  static u64 keep_smaller(u64* slot, u64 edge) {
    u64 held = *slot;
    *slot = lesser(held, edge);
    return held ^ edge ^ *slot;
  }

  // The first loop works on whole vectors, whose last lanes are left over from earlier runs.
  EDGEPACK_HD void draw_numbers(u32 size) {
    const NeighborNumbers numbers = numbers_;
    u32 repeats = 0;
    for (u64 i = 0, end = (size + kLanes - 1) / kLanes * kLanes; i < end; ++i) {
      drawn_[i] = numbers(neighbors_[i + 1], 0);
      repeats |= (neighbors_[i + 1] == neighbors_[i]) & (static_cast<u32>(i) < size);
    }
    if (!repeats) repeat_ = 0;
    for (u32 i = 0; repeats && i < size; ++i)
      if ((repeat_ = neighbors_[i + 1] == neighbors_[i] ? repeat_ + 1 : 0)) drawn_[i] = numbers(neighbors_[i], repeat_);
  }

  // Lists the places of the numbers from `low` to `high`, and returns how many there are.
  EDGEPACK_HD u32 sift(u32 size, u32 low, u32 high) {
    u32 found = 0;
    for (u32 first = 0; first < size; first += 64) {
      u64 wanted = 0;
      for (u32 i = first; i < lesser(first + 64, size); i += 8) wanted |= u64{within(drawn_ + i, low, high)} << i % 64;
      if (size - first < 64) wanted &= low_mask(size - first);
      for (; wanted; wanted &= wanted - 1) sifted_[found++] = first + trailing_zeros(wanted);
    }
    return found;
  }

  // A bit for each of eight numbers.
  static EDGEPACK_HD u32 within(const u32* numbers, u32 low, u32 high) {
#if defined(__AVX2__)
    __m256i given = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(numbers));
    __m256i clamped = _mm256_min_epu32(_mm256_max_epu32(given, _mm256_set1_epi32(low)), _mm256_set1_epi32(high));
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(given, clamped)));
#else
    u32 bits = 0;
    for (u32 k = 0; k < 8; ++k) bits |= u32{numbers[k] - low <= high - low} << k;
    return bits;
#endif
  }

  const OfferEdges& op_;
  const NeighborNumbers numbers_;
  u32 repeat_ = 0;                                 // That of the edge before the run.
  u32 neighbors_[1 + kRun + kDecodingSlack] = {};  // The first is that of the edge before the run.
  u32 drawn_[kRun], sifted_[kRun];
};

inline void run(const OfferEdges& op, Spread, Workers& workers) {
  constexpr u32 kCentersAhead = 3;
  for_ranges(workers, op.size(), 4 * kGrain, [&](u64 begin, u64 end) {
    EdgeOfferer offerer(op);
    const u32 last = op.items() - 1;
    for_runs(op.prefix(), op.items(), begin, end, [&](u32 center, u32 first, u32 count) {
      prefetch_list(op.graph.lists, op.rows[lesser(center + kCentersAhead, last)]);
      offerer.offer(center, first, count);
    });
  });
}

}  // namespace edgepack::cpu
