#include "cpu/pack.h"

#include <algorithm>
#include <numeric>

#include "cpu/bit_sink.h"
#include "ops/random.h"

namespace edgepack::cpu {

static u64 mix(u64 key) { return Random{key}[0].state; }

Ranker::Ranker(const u64* sorted, u32 size, u32* slots, u64 slot_count)
    : first_(sorted[0]), size_(size), rank_mask_(low_mask(bit_width(size))), slots_(slots), slot_count_(slot_count) {
  std::fill_n(slots, slot_count, kNone);
  if (sorted[size - 1] - first_ < slot_count) {
    for (u32 i = 0; i < size; ++i) slots[sorted[i] - first_] = i;
    return;
  }
  sorted_ = sorted;
  constexpr u64 kAhead = 16;
  for (u64 i = 0; i < size; ++i) {
    if (i + kAhead < size) __builtin_prefetch(slots + home(mix(sorted[i + kAhead])));
    u64 hash = mix(sorted[i]), slot = home(hash);
    while (slots[slot] != kNone) slot = next(slot);
    slots[slot] = tag(hash) | i;
  }
}

// The first rank from `slot` on that has this hash's tag, or kNone.
inline u32 Ranker::candidate(u64& slot, u64 hash) const {
  for (u32 entry; (entry = slots_[slot]) != kNone; slot = next(slot))
    if ((entry & ~rank_mask_) == tag(hash)) return entry & rank_mask_;
  return kNone;
}

void Ranker::rank(const Ids& ids, u64 begin, u32 count, u32* ranks) const {
  u64 keys[kBatch], hashes[kBatch], at[kBatch];
  for (u32 i = 0; i < count; ++i) keys[i] = ids[begin + i];
  if (!slots_) {
    for (u32 i = 0; i < count; ++i) ranks[i] = keys[i] - first_ < size_ ? keys[i] - first_ : kNone;
  } else if (!sorted_) {
    for (u32 i = 0; i < count; ++i) ranks[i] = keys[i] - first_ < slot_count_ ? slots_[keys[i] - first_] : kNone;
  } else {
    for (u32 i = 0; i < count; ++i) __builtin_prefetch(slots_ + (at[i] = home(hashes[i] = mix(keys[i]))));
    for (u32 i = 0; i < count; ++i)
      if ((ranks[i] = candidate(at[i], hashes[i])) != kNone) __builtin_prefetch(sorted_ + ranks[i]);
    for (u32 i = 0; i < count; ++i)
      while (ranks[i] != kNone && sorted_[ranks[i]] != keys[i]) ranks[i] = candidate(at[i] = next(at[i]), hashes[i]);
  }
}

u64 unknown_keys(Ids ids, const Ranker& ranker, u64* out) {
  u64 found = 0;
  for (u64 begin = 0; begin < ids.size; begin += Ranker::kBatch) {
    u32 count = lesser<u64>(ids.size - begin, Ranker::kBatch), ranks[Ranker::kBatch];
    ranker.rank(ids, begin, count, ranks);
    for (u32 i = 0; i < count; ++i)
      if (ranks[i] == kNone) out[found++] = ids[begin + i];
  }
  return found;
}

u64 pack_edges(Ids rows, Ids neighbors, const Ranker& row_ranker, const Ranker& neighbor_ranker, bool mirror,
               const u64* extras, u32 width, u64* out) {
  u64* at = out;
  for (u64 begin = 0; begin < rows.size; begin += Ranker::kBatch) {
    u32 count = lesser<u64>(rows.size - begin, Ranker::kBatch), from[Ranker::kBatch], to[Ranker::kBatch];
    row_ranker.rank(rows, begin, count, from);
    neighbor_ranker.rank(neighbors, begin, count, to);
    for (u32 i = 0; i < count; ++i, extras += width - 1) {
      if (from[i] == kNone || to[i] == kNone) return kUnknownKey;
      auto put = [&](u64 row, u64 neighbor) {
        *at++ = row << 32 | neighbor;
        for (u32 word = 1; word < width; ++word) *at++ = extras[word - 1];
      };
      put(from[i], to[i]);
      if (mirror && from[i] != to[i]) put(to[i], from[i]);
    }
  }
  return (at - out) / width;
}

void deal(const u64* records, u64 size, u32 width, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends) {
  auto bucket = [=](const u64* record) { return ((*record >> 32) - first_row) >> shift; };
  const u64* end = records + size * width;
  std::fill_n(ends, buckets, 0);
  for (const u64* record = records; record < end; record += width) ++ends[bucket(record)];
  std::exclusive_scan(ends, ends + buckets, ends, u64{0});
  for (const u64* record = records; record < end; record += width) {
    u64* to = out + ends[bucket(record)]++ * width;
    *to = *record;
    for (u32 word = 1; word < width; ++word) to[word] = record[word];
  }
}

}  // namespace edgepack::cpu
