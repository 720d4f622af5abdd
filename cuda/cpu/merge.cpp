#include "cpu/merge.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "cpu/bit_sink.h"

namespace edgepack::cpu {
namespace {

class Merge {
 public:
  Merge(const RowChanges& changes, u64* pairs, u64* sources) : changes_(changes), pairs_(pairs), sources_(sources) {}

  Merged run(const OldRows& old) {
    u64 edges = next_source_ = std::accumulate(old.degrees, old.degrees + old.count, u64{0}), edge = 0;
    const u32* neighbors = changes_.neighbor_map || old.expired ? renumber(old, edges) : old.neighbors;
    for (u32 i = 0; i < old.count; edge += old.degrees[i++]) {
      u32 row = changes_.row_map ? changes_.row_map[old.first + i] : old.first + i;
      if (row == kNone) continue;
      require_sorted(old.neighbors + edge, old.degrees[i]);
      for (u64 begin = edge, end = edge + old.degrees[i], stop; begin < end; begin = stop + 1) {
        stop = neighbors == old.neighbors ? end : std::find(neighbors + begin, neighbors + end, kNone) - neighbors;
        take(u64{row} << 32, neighbors, begin, stop);
      }
    }
    add_before(kEnd);
    return {size_, repeats_};
  }

 private:
  static constexpr u64 kEnd = ~u64{0};  // No index is kNone, so every pair is below this.

  // The new index of each edge's neighbour, or kNone if the edge goes. A loop that does nothing else has the most of
  // the map's cache misses under way at once.
  const u32* renumber(const OldRows& old, u64 edges) {
    renumbered_.assign(old.neighbors, old.neighbors + edges);
    if (const u32* map = changes_.neighbor_map)
      for (u32& neighbor : renumbered_) neighbor = map[neighbor];
    if (old.expired)
      for (u64 edge = 0; edge < edges; ++edge) renumbered_[edge] |= 0 - u32{old.expired[edge]};
    return renumbered_.data();
  }

  // Loading does not check this, and the encoders rely on it.
  static void require_sorted(const u32* neighbors, u64 degree) {
    u32 falls = 0;
    for (u64 i = 1; i < degree; ++i) falls |= neighbors[i] < neighbors[i - 1];
    if (falls) throw std::invalid_argument("a list is not sorted");
  }

  // Takes the old edges [edge, end) of one row. Those between two changes are copied in one loop.
  void take(u64 row, const u32* neighbors, u64 edge, u64 end) {
    for (u64 stop; edge < end; edge = stop) {
      u64 pair = row | neighbors[edge], removal = removal_from(pair);
      add_before(pair);
      stop = edge + 1;
      if (removal == pair) continue;
      u64 change = lesser(removal, changes_.added < changes_.added_end ? *changes_.added : kEnd);
      stop =
          change > (row | kNone) ? end : std::lower_bound(neighbors + stop, neighbors + end, u32(change)) - neighbors;
      std::transform(neighbors + edge, neighbors + stop, pairs_ + size_,
                     [row](u32 neighbor) { return row | neighbor; });
      if (sources_) std::iota(sources_ + size_, sources_ + size_ + (stop - edge), edge);
      size_ += stop - edge;
    }
  }

  // An added edge comes after the stored ones that it equals.
  void add_before(u64 limit) {
    for (; changes_.added < changes_.added_end && *changes_.added < limit; ++changes_.added, ++next_source_) {
      bool is_repeat = size_ && pairs_[size_ - 1] == *changes_.added;
      repeats_ += is_repeat;
      if (is_repeat && changes_.dedupe) continue;
      if (sources_) sources_[size_] = next_source_;
      pairs_[size_++] = *changes_.added;
    }
  }

  // The first removed pair that is not below `pair`.
  u64 removal_from(u64 pair) {
    while (changes_.removed < changes_.removed_end && *changes_.removed < pair) ++changes_.removed;
    return changes_.removed < changes_.removed_end ? *changes_.removed : kEnd;
  }

  RowChanges changes_;
  u64 *pairs_, *sources_;
  u64 size_ = 0, next_source_ = 0, repeats_ = 0;
  std::vector<u32> renumbered_;
};

}  // namespace

Merged merge_rows(const OldRows& old, const RowChanges& changes, u64* pairs, u64* sources) {
  return Merge(changes, pairs, sources).run(old);
}

u64 splice_rows(EncodedRows old, EncodedRows fresh, const bool* is_fresh, u32 count, u64* starts, u64* bits) {
  BitWriter sink(bits);
  for (u32 i = 0; i < count; ++i) {
    const EncodedRows& from = is_fresh[i] ? fresh : old;
    u64 at = from.starts[i], end = from.starts[i + 1];
    starts[i] = sink.at;
    for (; at + 64 < end; at += 64) sink.put(window(from.bits, at), 64);
    sink.put(field64(from.bits, at, end - at), end - at);
  }
  sink.end_word();
  return sink.at / 64;
}

}  // namespace edgepack::cpu
