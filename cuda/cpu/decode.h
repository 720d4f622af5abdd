// Decodes edges on the CPU, in groups, so that each load has been prefetched; see cpu/prefetch.h.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/decode.h"

namespace edgepack::cpu {

// Takes consecutive edges of a step, and decodes and writes them kStage at a time.
class StagedDecoder {
 public:
  StagedDecoder(const Lists& lists, const EdgeWriter& writer, u32 first_edge)
      : lists_(lists), writer_(writer), edge_(first_edge) {}
  ~StagedDecoder() { flush(); }

  void push(u32 center_position, Row row, u32 entry) {
    lists_.prefetch_read(entries_[size_] = lists_.locate(row, entry));
    centers_[size_] = center_position;
    if (++size_ == kStage) flush();
  }

 private:
  void flush() {
    const Lists lists = lists_;
    const EdgeWriter writer = writer_;
    const PositionMap& map = writer.insert.map;
    u32 neighbors[kStage], size = size_, edge = edge_;
    for (u32 i = 0; i < size; ++i) {
      neighbors[i] = lists.read(entries_[i]);
      if (writer.insert.slots) __builtin_prefetch(&map.at(map.home(neighbors[i])), 1);
    }
    for (u32 i = 0; i < size; ++i) writer.write(edge + i, centers_[i], neighbors[i]);
    edge_ += size;
    size_ = 0;
  }

  const Lists& lists_;
  const EdgeWriter& writer_;
  u32 edge_, size_ = 0;
  Entry entries_[kStage];
  u32 centers_[kStage];
};

inline void run(const DecodePicks& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const DecodePicks op = shared;
    const Picks& picks = op.picks;
    {
      StagedDecoder decoder(shared.graph.lists, shared.out, op.edge_of(begin));
      for (u64 number = begin; number < end; ++number) {
        if (number + kAhead < end && picks.items[number + kAhead].center != kNone)
          op.graph.lists.prefetch_body(picks.rows[picks.items[number + kAhead].center]);
        Pick pick = picks.items[number];
        if (pick.center == kNone) continue;
        u32 entry = op.entry_of(pick);
        if (op.out.edges.ids)
          op.write_id(op.edge_of(number), pick, entry, op.graph.lists.neighbor(picks.rows[pick.center], entry));
        decoder.push(op.centers.position(pick.center), picks.rows[pick.center], entry);
      }
    }
  });
}

}  // namespace edgepack::cpu
