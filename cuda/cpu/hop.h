// The steps of a hop that would wait on memory. Each runs its body in stages over many items, and prefetches
// in one stage what the next will read. A GPU gets the same overlap from its many threads.
#pragma once

#include "cpu/loops.h"
#include "ops/ops.h"

namespace edgepack::cpu {

constexpr u32 kStage = 128, kAhead = 48;

inline void prefetch_bit(const u64* words, u64 at) {
  __builtin_prefetch(reinterpret_cast<const char*>(words) + (at >> 3));
}

inline void run(const Count& shared, Scan, int threads) {
  scan(shared, threads, [](const Count& op, u64 begin, u64 end, u64* out) {
    const Lists& lists = op.graph.lists;
    for (u64 base = begin; base < end; base += kStage) {
      u64 stop = lesser(base + kStage, end);
      for (u64 i = base; i < stop; ++i)
        if (u32 index = op.index(i); index != kNone) {
          auto group = lists.starts.groups[index / Ascending::kGroup];
          prefetch_bit(lists.starts.differences, group.bit(index % Ascending::kGroup));
        }
      for (u64 i = base; i < stop; ++i)
        if (u32 index = op.index(i); index != kNone) {
          prefetch_bit(lists.bits, out[i] = lists.starts[index]);
          prefetch_bit(lists.bits, out[i] + 2 * 64);
        }
      for (u64 i = base; i < stop; ++i) {
        u32 index = op.index(i);
        out[i] = op.keep(i, index == kNone ? lists.row(index) : lists.row_at(index, out[i]));
      }
    }
  });
}

// Takes the picks of consecutive edges, and decodes and records them a stage at a time.
class Decoder {
 public:
  Decoder(const Draw& op, u32 first_edge) : op_(op), edge_(first_edge) {}
  ~Decoder() { flush(); }

  void push(u32 i, Row row, u32 pick) {
    const Lists& lists = op_.graph.lists;
    Entry entry = entries_[size_] = lists.locate(row, pick);
    prefetch_bit(lists.bits, entry.low_at);
    prefetch_bit(lists.bits, entry.highs_at);
    prefetch_bit(lists.bits, entry.highs_at + 2 * 64);
    centers_[size_] = i;
    if (++size_ == kStage) flush();
  }

 private:
  void flush() {
    const Draw op = op_;
    u32 indices[kStage], size = size_, edge = edge_;
    for (u32 s = 0; s < size; ++s) {
      indices[s] = op.graph.lists.read(entries_[s]);
      __builtin_prefetch(&op.positions.place(op.positions.home(indices[s])), 1);
    }
    for (u32 s = 0; s < size; ++s) op.record(edge + s, centers_[s], indices[s]);
    edge_ += size;
    size_ = 0;
  }

  const Draw& op_;
  u32 edge_, size_ = 0;
  Entry entries_[kStage];
  u32 centers_[kStage];
};

inline void run(const DrawNarrow& shared, Custom, int threads) {
  for_ranges(threads, shared.centers(), kGrain / kNarrowFanout, [&](u64 begin, u64 end) {
    const DrawNarrow op = shared;
    Decoder decoder(shared, op.offsets[begin]);
    for (u64 i = begin; i < end; ++i) {
      if (i + 8 < end) {  // A long row's directory.
        prefetch_bit(op.graph.lists.bits, op.rows[i + 8].at());
        prefetch_bit(op.graph.lists.bits, op.rows[i + 8].at() + 4 * 64);
      }
      Row row = op.rows[i];
      Random random = op.random_of(i);
      u32 picks[kNarrowFanout];
      for (u32 j = 0, count = op.edges_of(row); j < count; ++j) {
        u32 pick = op.propose(random, row, j);
        if (op.may_collide(row)) {
          bool taken = false;
          for (u32 p = 0; p < j; ++p) taken |= picks[p] == pick;
          pick = picks[j] = taken ? op.top(row, j) : pick;
        }
        decoder.push(i, row, pick);
      }
    }
  });
}

inline void run(const DrawWide& shared, Spread, int threads) {
  for_ranges(threads, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const DrawWide op = shared;
    Decoder decoder(shared, begin);
    for_units(op, begin, end, [&](u64 i, u32 j, u64 e) { decoder.push(i, op.rows[i], op.pick(i, j, e)); });
  });
}

inline void run(const Rank& shared, Scan, int threads) {
  scan(shared, threads, [size = shared.size()](const Rank& op, u64 begin, u64 end, u32* out) {
    for (u64 e = begin; e < end; ++e) {
      if (e + kAhead < size) __builtin_prefetch(&op.positions.place(op.slots[e + kAhead]));
      out[e] = op(e);
    }
  });
}

}  // namespace edgepack::cpu
