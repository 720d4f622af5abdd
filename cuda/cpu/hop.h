// The steps of a hop that would wait on memory. Each runs its body in stages over many items, and prefetches
// in one stage what the next will read. A GPU gets the same overlap from its many threads.
#pragma once

#include <algorithm>

#include "cpu/loops.h"
#include "ops/ops.h"

namespace edgepack::cpu {

constexpr u32 kStage = 128, kAhead = 48;

// Inlined by force: the compiler may drop a call to a function that only prefetches.
EDGEPACK_HD void prefetch_bit(const u64* words, u64 at) {
  __builtin_prefetch(reinterpret_cast<const char*>(words) + (at >> 3));
}

EDGEPACK_HD void prefetch_start(const Ascending& starts, u32 index) {
  prefetch_bit(starts.differences, starts.groups[index / Ascending::kGroup].bit(index % Ascending::kGroup));
}

// Fetches the headers of centres [begin, end) in the lists or in a column.
template <class Op>
EDGEPACK_HD void prefetch_headers(const Op& op, const Ascending& starts, const u64* bits, u64 begin, u64 end) {
  if (!bits) return;
  for (u64 i = begin; i < end; ++i)
    if (u32 index = op.index(i); index != kNone) prefetch_start(starts, index);
  for (u64 i = begin; i < end; ++i)
    if (u32 index = op.index(i); index != kNone) {
      u64 at = starts[index];
      prefetch_bit(bits, at);
      prefetch_bit(bits, at + 2 * 64);
    }
}

template <class Op>
void count(const Op& shared, Workers& workers) {
  scan(shared, workers, [](const Op& op, u64 begin, u64 end, u64* out) {
    const Graph& graph = op.graph;
    for (u64 stop; begin < end; begin = stop) {
      stop = lesser(begin + kStage, end);
      prefetch_headers(op, graph.lists.starts, graph.lists.bits, begin, stop);
      if (op.temporal) prefetch_headers(op, graph.times.starts, graph.times.bits, begin, stop);
      if (op.weighted) prefetch_headers(op, graph.weights.starts, graph.weights.bits, begin, stop);
      if (op.weighted) prefetch_headers(op, graph.zeros.starts, graph.zeros.bits, begin, stop);
      for (u64 i = begin; i < stop; ++i) out[i] = op(i);
    }
  });
}

inline void run(const Count& op, Scan, Workers& workers) { count(op, workers); }
inline void run(const CountChoices& op, Scan, Workers& workers) { count(op, workers); }

// Takes the picks of consecutive edges, and decodes and records them a stage at a time.
class Decoder {
 public:
  Decoder(const Draw& op, u32 first_edge) : op_(op), edge_(first_edge) {}
  ~Decoder() { flush(); }

  // Draw::take.
  void take(u32 i, Row row, u32 pick) { op_.choices ? op_.take(edge_++, i, row, pick) : push(i, row, pick); }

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
      __builtin_prefetch(&op.to.positions.place(op.to.positions.home(indices[s])), 1);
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

inline void run(const DrawNarrow& shared, Custom, Workers& workers) {
  for_ranges(workers, shared.drawing(), kGrain / kNarrowFanout, [&](u64 begin, u64 end) {
    const DrawNarrow op = shared;
    Decoder decoder(shared, op.offsets[begin]);
    for (u64 i = begin; i < end; ++i) {
      if (i + 8 < end && !op.choices) {  // A long row's directory.
        prefetch_bit(op.graph.lists.bits, op.rows[i + 8].at());
        prefetch_bit(op.graph.lists.bits, op.rows[i + 8].at() + 4 * 64);
      }
      Row row = op.row_of(i);
      Random random = op.random_of(i);
      u32 picks[kNarrowFanout];
      for (u32 j = 0, count = op.edges_of(row.degree); j < count; ++j) {
        u32 pick = op.propose(random, row, j);
        if (op.may_collide(row)) {
          bool taken = false;
          for (u32 p = 0; p < j; ++p) taken |= picks[p] == pick;
          pick = picks[j] = taken ? op.top(row, j) : pick;
        }
        decoder.take(i, row, pick);
      }
    }
  });
}

// The numbers that one centre's draws have taken, in a table that is at most a quarter full.
struct Taken {
  u32* slots;
  u32 size;

  void clear() const { std::fill_n(slots, size, kNone); }

  bool add(u32 number) const {
    u32 slot = hash_below(number, size);
    for (; slots[slot] != kNone; slot = slot + 1 == size ? 0 : slot + 1)
      if (slots[slot] == number) return false;
    slots[slot] = number;
    return true;
  }
};

// One thread makes all the draws that may collide with each other, in order, and needs no shared map of proposals.
inline void run(const ClearProposals&, Map, Workers&) {}
inline void run(const Propose&, Spread, Workers&) {}

inline void run(const DrawWide& shared, Spread, Workers& workers) {
  auto boundary = [&](u64 e) {
    if (e == shared.size()) return e;
    u64 i = shared.offsets.owner(e, shared.items()), first = shared.offsets[i];
    return first < e && shared.may_collide(shared.row_of(i)) ? first + shared.fanout : e;
  };
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    if ((begin = boundary(begin)) == (end = boundary(end))) return;
    const DrawWide op = shared;
    Decoder decoder(shared, begin);
    auto draw = [&](u64 i, u32 j, u64) {
      Row row = op.row_of(i);
      u32 pick = op.propose(op.random_of(i), row, j);
      if (op.may_collide(row)) {
        Taken taken{reinterpret_cast<u32*>(op.spare + 2 * begin), 4 * op.fanout};
        if (j == 0) taken.clear();
        if (!taken.add(pick)) taken.add(pick = op.top(row, j));
      }
      decoder.take(i, row, pick);
    };
    // With a huge fanout, this is far more than a grain.
    for (u64 e = begin; e < end && !workers.interrupted(); e += kGrain) for_units(op, e, lesser(e + kGrain, end), draw);
  });
}

inline void run(const PickSuccessive& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain / kNarrowFanout, [&](u64 begin, u64 end) {
    const PickSuccessive op = shared;
    for (u64 i = begin; i < end; ++i) {
      if (i + 2 < end && op.choices[i + 2].count > op.fanout) {  // All of a short row, or a long one's first pivots.
        const Choices& next = op.choices[i + 2];
        u64 first = next.sums.bit(0), last = next.sums.bit(next.end), stride = std::max<u64>((last - first) / 32, 512);
        for (u64 at = first; at < last + stride; at += stride) prefetch_bit(op.graph.weights.bits, lesser(at, last));
      }
      op.pick(i, [&](u32 j) { return j % 64 == 63 && workers.interrupted(); });
    }
  });
}

inline void run(const Admit& shared, Map, Workers& workers) {
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const Admit op = shared;
    Decoder decoder(shared, op.edge_of(begin));
    for (u64 p = begin; p < end; ++p) {
      if (p + kAhead < end && op.picks[p + kAhead].center != kNone)
        prefetch_bit(op.graph.lists.bits, op.rows[op.picks[p + kAhead].center].at());
      if (Pick pick = op.picks[p]; pick.center != kNone)
        decoder.push(pick.center, op.rows[pick.center], op.identify(p, pick));
    }
  });
}

// Fetches the keys that item i of an Emit may write: a known node's, and that of an edge that may have found a new one.
template <class Writer>
EDGEPACK_HD void prefetch_keys(const Writer& writer, u64 i) {
  const Emit& op = writer.op;
  if (i < writer.known && op.nodes.indices[i] != kNone) prefetch_start(op.keys.sorted, op.nodes.indices[i]);
  if (writer.labelled <= i && i < writer.edges) prefetch_start(op.keys.sorted, op.rest.drawn[i - writer.labelled]);
}

inline void run(const Emit& op, Custom, Workers& workers) {
  op.with_writer([&](const auto& shared) {
    for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
      const auto writer = shared;
      for (u64 i = begin; i < end; ++i) {
        if (op.keys.sorted.groups) prefetch_keys(writer, i + kAhead);
        writer(i);
      }
    });
    shared.finish();
  });
}

inline void run(const Rank& shared, Scan, Workers& workers) {
  scan(shared, workers, [size = shared.size()](const Rank& op, u64 begin, u64 end, u32* out) {
    for (u64 e = begin; e < end; ++e) {
      if (e + kAhead < size) __builtin_prefetch(&op.to.positions.place(op.slots[e + kAhead]));
      out[e] = op(e);
    }
  });
}

}  // namespace edgepack::cpu
