#include "cpu/pack.h"

#include <algorithm>
#include <numeric>

#include "cpu/bit_sink.h"
#include "cpu/threads.h"

namespace edgepack::cpu {

Ranker::Ranker(const u64* sorted, u64 first, u32 size) : sorted_(sorted), first_(first), size_(size) {
  if (!sorted) return;
  u64 range = sorted[size - 1] - first;
  shift_ = bit_width(range >> bit_width(size));
  directory_.resize((range >> shift_) + 2);
  for (u32 i = 0; i < size; ++i) ++directory_[((sorted[i] - first) >> shift_) + 1];
  std::partial_sum(directory_.begin(), directory_.end(), directory_.begin());
}

inline u32 Ranker::operator()(u64 key) const {
  u64 offset = key - first_;
  if (!sorted_) return offset < size_ ? offset : kNone;
  u64 bucket = offset >> shift_;
  if (bucket + 1 >= directory_.size()) return kNone;
  const u64 *end = sorted_ + directory_[bucket + 1], *at = std::lower_bound(sorted_ + directory_[bucket], end, key);
  return at != end && *at == key ? at - sorted_ : kNone;
}

u64 pack_edges(Ids rows, Ids neighbors, const Ranker& row_rank, const Ranker& neighbor_rank, bool mirror, u64* out,
               int threads) noexcept {
  u64 size = rows.size, unknown = size;
  for_ranges(threads, size, 1 << 16, [&](u64 begin, u64 end) {
    for (u64 i = begin; i < end; ++i) {
      u64 row = row_rank(rows[i]), neighbor = neighbor_rank(neighbors[i]);
      if (row == kNone || neighbor == kNone) return atomic_min(&unknown, i);
      out[i] = row << 32 | neighbor;
      if (mirror) out[size + i] = row == neighbor ? kNoEdge : neighbor << 32 | row;
    }
  });
  return unknown;
}

}  // namespace edgepack::cpu
