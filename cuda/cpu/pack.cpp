#include "cpu/pack.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ops/random.h"

namespace edgepack::cpu {

u64 Ranker::table_words(const u64* sorted, u32 size) {
  return few_gaps(sorted, size) ? sorted[size - 1] - sorted[0] + 1 : (size / 3 + u64{1}) * sizeof(Line) / sizeof(u32);
}

inline Ranker::Line* Ranker::home(u64 key) const { return lines_ + Random{key}[0].below64(size_); }

Ranker::Ranker(const u64* sorted, u32 size, u32* table) : first_(sorted[0]), size_(table_words(sorted, size)) {
  if (few_gaps(sorted, size)) {
    direct_ = table;
    for (u32 i = 0; i < size; ++i) direct_[sorted[i] - first_] = ~i;
    return;
  }
  lines_ = reinterpret_cast<Line*>(table);
  size_ /= sizeof(Line) / sizeof(u32);
  constexpr u64 kAhead = 16;
  for (u64 i = 0; i < size; ++i) {
    if (i + kAhead < size) __builtin_prefetch(home(sorted[i + kAhead]));
    Line* line = home(sorted[i]);
    while (line->used == Line::kKeys) line = next(line);
    line->keys[line->used] = sorted[i];
    line->ranks[line->used++] = ~i;
  }
}

void Ranker::rank(const Ids& ids, u64 begin, u32 count, u32* ranks) const {
  u64 keys[kBatch];
  for (u32 i = 0; i < count; ++i) keys[i] = ids[begin + i];
  if (lines_) {
    constexpr u32 kAhead = 24;
    Line* homes[kBatch];
    for (u32 i = 0; i < count; ++i) homes[i] = home(keys[i]);
    for (u32 i = 0; i < lesser(count, kAhead); ++i) __builtin_prefetch(homes[i]);
    for (u32 i = 0; i < count; ++i) {
      if (i + kAhead < count) __builtin_prefetch(homes[i + kAhead]);
      u32 found = 0;
      for (Line* line = homes[i];; line = next(line)) {
        for (u32 j = 0; j < Line::kKeys; ++j) found |= line->ranks[j] & (0 - u32{line->keys[j] == keys[i]});
        if (found || line->used < Line::kKeys) break;
      }
      ranks[i] = ~found;
    }
  } else if (direct_) {
    for (u32 i = 0; i < count; ++i) ranks[i] = keys[i] - first_ < size_ ? ~direct_[keys[i] - first_] : kNone;
  } else {
    for (u32 i = 0; i < count; ++i) ranks[i] = keys[i] - first_ < size_ ? keys[i] - first_ : kNone;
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

template <u32 kWidth>
static void scatter(const u64* records, u64 size, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends) {
  auto bucket = [=](u64 i) { return ((records[i * kWidth] >> 32) - first_row) >> shift; };
  u32 at[kMostBuckets] = {};
  for (u64 i = 0; i < size; ++i) ++at[bucket(i)];
  std::exclusive_scan(at, at + buckets, at, 0u);
  for (u64 i = 0; i < size; ++i) {
    u64* to = out + u64{at[bucket(i)]++} * kWidth;
    __builtin_prefetch(to + 16);  // The hardware follows far fewer streams than there are buckets.
    std::memcpy(to, records + i * kWidth, sizeof(u64) * kWidth);
  }
  std::copy_n(at, buckets, ends);
}

void scatter(const u64* records, u64 size, u32 width, u32 first_row, u32 shift, u32 buckets, u64* out, u64* ends) {
  constexpr std::array kByWidth{scatter<1>, scatter<2>, scatter<3>, scatter<4>};
  kByWidth[width - 1](records, size, first_row, shift, buckets, out, ends);
}

}  // namespace edgepack::cpu
