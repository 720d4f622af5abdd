// Decodes edges on the CPU, in stages over a block of them, so that each load has been prefetched; see cpu/prefetch.h.
#pragma once

#include "cpu/loops.h"
#include "cpu/positions.h"
#include "cpu/prefetch.h"
#include "sampling/decode.h"

namespace edgepack::cpu {

// Takes consecutive picks of a step, and writes their edges.
//
// Each loop works on its own copy of the views that it reads, which the compiler knows that no store can change.
class EdgeDecoder {
 public:
  static constexpr u32 kSize = 1024;

  EdgeDecoder(const Decoding& step, const EdgeWriter& writer, u32 first_edge)
      : step_(step), writer_(writer), edge_(first_edge) {}

  // Makes room for up to kSize picks.
  void reserve(u32 count) {
    if (size_ + count > kSize) flush();
  }

  // Adds `count` picks of one centre, for which there must be room. Pick j is places[j * stride].
  EDGEPACK_HD void push(u32 center, const u32* places, u32 count, u32 stride = 1) {
    u32 size = size_, row = row_count_ - (row_count_ && centers_[row_count_ - 1] == center);
    centers_[row] = center;
    for (u32 j = 0; j < count; ++j) row_of_[size + j] = row, places_[size + j] = places[j * stride];
    row_count_ = count ? row + 1 : row_count_, size_ = size + count;
  }

  // Decodes up to kSize picks of any centres, apart from those that are excluded. Nothing else may be waiting.
  void take_block(const Pick* picks, u32 count) {
    u32 size = 0, rows = 0, last = kNone;
    for (u32 i = 0; i < count; ++i) {
      if (picks[i].center == kNone) continue;
      rows += picks[i].center != last;
      centers_[rows - 1] = last = picks[i].center;
      row_of_[size] = rows - 1, places_[size++] = picks[i].place;
    }
    size_ = size, row_count_ = rows;
    flush();
  }

  // Writes what is left, and returns the number of the edge after it.
  u32 finish() { return flush(), edge_; }

 private:
  static constexpr u32 kLag = 32, kCenterLag = kBurst;

  __attribute__((noinline)) void flush() {
    const Graph& graph = step_.graph;
    bool by_rank = step_.picks.place == Place::kRank && graph.order, has_ids = writer_.edges.ids;
    read_centers();
    if (by_rank || has_ids) open_columns(by_rank || (has_ids && graph.ids.by_rank), has_ids && graph.ids.column);
    const u32* entries = by_rank ? find_entries() : places_;
    write_neighbors(entries);
    if (has_ids) write_ids(!graph.ids.by_rank ? entries : by_rank ? places_ : find_ranks());
    if (writer_.insert.slots) insert_neighbors();
    edge_ += size_;
    size_ = row_count_ = 0;
  }

  void read_centers() {
    const Frontier centers = step_.centers;
    const Row* rows = step_.picks.rows;
    for (u32 r = 0, count = row_count_; r < count; ++r)
      rows_[r] = rows[centers_[r]], positions_[r] = centers.position(centers_[r]);
  }

  void open_columns(bool with_order, bool with_ids) {
    const TimeOrder order = step_.graph.order;
    const Column ids = step_.graph.ids.column;
    const RowMap map = step_.graph.lists.rows;
    const Frontier centers = step_.centers;
    Ring<u64> starts;
    pipeline<kCenterLag>(
        row_count_,
        [&](u32 r) EDGEPACK_INLINED {
          u32 number = numbers_[r] = map.find(indices_[r] = centers.index(centers_[r]));
          if (with_order) order.prefetch_row_group(number);
          if (with_ids) ids.prefetch_row_group(number);
        },
        [&](u32 r) EDGEPACK_INLINED {
          if (with_order) order.prefetch_row_start(numbers_[r]);
          if (with_ids) ids.prefetch_row_start(numbers_[r]);
        },
        [&](u32 r) EDGEPACK_INLINED {
          if (with_order) order_rows_[r] = order.row(numbers_[r], rows_[r].degree);
          if (with_ids) starts[r] = ids.row_start(numbers_[r]);
        },
        [&](u32 r) EDGEPACK_INLINED {
          if (with_order) prefetch_bit(order.bits, order_rows_[r].at());
          if (with_ids) ids.prefetch_header(starts[r]);
        },
        [&](u32 r) EDGEPACK_INLINED {
          if (with_ids) ids.prefetch_directory(id_rows_[r] = ids.row_at(starts[r], rows_[r].degree));
        });
  }

  const u32* find_entries() {
    const TimeOrder order = step_.graph.order;
    pipeline<kLag>(
        size_,
        [&](u32 i)
            EDGEPACK_INLINED { prefetch_field(order.bits, TimeOrder::entry_at(order_rows_[row_of_[i]], places_[i])); },
        [&](u32 i) EDGEPACK_INLINED { entries_[i] = order.entry(order_rows_[row_of_[i]], places_[i]); });
    return entries_;
  }

  const u32* find_ranks() {
    const TimeOrder order = step_.graph.order;
    pipeline<kLag>(
        size_, [&](u32 i) EDGEPACK_INLINED { order.prefetch_rank(order_rows_[row_of_[i]], places_[i]); },
        [&](u32 i) EDGEPACK_INLINED { entries_[i] = order.rank(order_rows_[row_of_[i]], places_[i]); });
    return entries_;
  }

  void write_neighbors(const u32* entries) {
    const Lists lists = step_.graph.lists;
    u32 *neighbors = writer_.edges.neighbors + edge_, *centers = writer_.edges.centers + first_in_relation();
    Ring<Entry> located;
    pipeline<kLag>(
        size_, [&](u32 i) EDGEPACK_INLINED { lists.prefetch_locate(rows_[row_of_[i]], entries[i]); },
        [&](u32 i) EDGEPACK_INLINED { lists.prefetch_read(located[i] = lists.locate(rows_[row_of_[i]], entries[i])); },
        [&](u32 i) EDGEPACK_INLINED { neighbors[i] = lists.read(located[i]); });
    for (u32 i = 0, size = size_; i < size; ++i) centers[i] = positions_[row_of_[i]];
  }

  void write_ids(const u32* places) {
    const EdgeIds ids = step_.graph.ids;
    const u32* neighbors = writer_.edges.neighbors + edge_;
    u64* out = writer_.edges.ids + first_in_relation();
    bool of_neighbors = ids.anchor == Anchor::kNeighbor || ids.anchor == Anchor::kEither;
    auto prefetch = [&](u32 i) EDGEPACK_INLINED { ids.column.prefetch_get(id_rows_[row_of_[i]], places[i]); };
    auto stored = [&](u32 i) EDGEPACK_INLINED { return ids.column.get(id_rows_[row_of_[i]], places[i]); };
    auto id = [&](u32 i, u64 stored)
                  EDGEPACK_INLINED { return ids.id(stored, numbers_[row_of_[i]], indices_[row_of_[i]], neighbors[i]); };
    if (!ids.column)
      for (u32 i = 0, size = size_; i < size; ++i) out[i] = id(i, places[i]);
    else if (!of_neighbors)
      pipeline<kLag>(size_, prefetch, [&](u32 i) EDGEPACK_INLINED { out[i] = stored(i); });
    else
      pipeline<kLag>(
          size_, [&](u32 i) EDGEPACK_INLINED { prefetch(i), ids.anchors.prefetch_group(neighbors[i]); },
          [&](u32 i) EDGEPACK_INLINED { out[i] = stored(i), ids.anchors.prefetch_difference(neighbors[i]); },
          [&](u32 i) EDGEPACK_INLINED { out[i] = id(i, out[i]); });
  }

  void insert_neighbors() {
    const EarlyInsert insert = writer_.insert;
    const u32 size = size_, first = edge_, *neighbors = writer_.edges.neighbors;
    for (u32 edge = first; edge < first + size; ++edge)
      __builtin_prefetch(&insert.map.at(insert.map.home(neighbors[edge])), 1);
    for (u32 edge = first; edge < first + size; ++edge) insert(edge, neighbors[edge]);
  }

  u64 first_in_relation() const { return u64{writer_.edges.begin.get()} + edge_; }

  const Decoding& step_;
  const EdgeWriter& writer_;
  u32 edge_, size_ = 0, row_count_ = 0;

  // These have an item for each of the block's centres. The first has a spare one, for a centre without picks.
  u32 centers_[kSize + 1], positions_[kSize], indices_[kSize], numbers_[kSize];
  Row rows_[kSize];
  ColumnRow order_rows_[kSize], id_rows_[kSize];

  // These have one for each of its picks.
  u32 row_of_[kSize], places_[kSize], entries_[kSize];
};

// Like for_ranges, for an operation that writes a step's edges in order. The body returns the edge after its last.
template <class Body>
void for_edge_ranges(Workers& workers, u64 size, u64 grain, const Body& body) {
  for_ranges(workers, size, grain, [&](u64 begin, u64 end) {
    u32 edges = body(begin, end);
    if (workers.placer) workers.placer->follow(begin / grain, edges, workers);
  });
}

inline void run(const DecodePicks& op, Map, Workers& workers) {
  for_edge_ranges(workers, op.size(), kGrain, [&](u64 begin, u64 end) {
    const Picks picks = op.picks;
    EdgeDecoder decoder(op, op.out, op.edge_of(begin));
    for (u64 number = begin; number < end; number += EdgeDecoder::kSize)
      decoder.take_block(picks.items + number, lesser<u64>(end - number, EdgeDecoder::kSize));
    return decoder.finish();
  });
}

}  // namespace edgepack::cpu
