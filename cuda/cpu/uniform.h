// Uniform draws. One thread makes all of a centre's draws that may collide, in order, so it needs no atomics.
#pragma once

#include <algorithm>

#include "cpu/decode.h"
#include "sampling/methods/uniform.h"

namespace edgepack::cpu {

// These take consecutive draws to their Output. take() is as EdgeDecoder::push, and finish() returns the next edge.

struct PickSink {
  Pick* next;

  PickSink(const Choosing&, const ToPicks& out, u64 first_pick) : next(out.picks + first_pick) {}

  EDGEPACK_HD void take(u32 center, const u32* places, u32 count, u32 stride) {
    for (u32 j = 0; j < count; ++j) *next++ = {center, places[j * stride]};
  }
  u32 finish() const { return 0; }
};

struct EdgeSink {
  const Decoding step;
  EdgeDecoder decoder;

  EdgeSink(const Choosing& op, const ToEdges& out, u64 first_pick)
      : step{op.graph, op.centers, {nullptr, op.time ? Place::kRank : Place::kEntry, {}, op.rows}},
        decoder(step, out.writer, first_pick) {}

  EDGEPACK_HD void take(u32 center, const u32* places, u32 count, u32 stride) {
    decoder.reserve(count);
    decoder.push(center, places, count, stride);
  }
  u32 finish() { return decoder.finish(); }
};

// Calls body(sink, begin, end) for each run of `grain` items. `first_pick(begin)` is the number of its first draw.
template <class Op, class FirstPick, class Body>
void for_draw_ranges(const Op& op, Workers& workers, u64 size, u64 grain, FirstPick first_pick, Body body) {
  constexpr bool kToPicks = std::is_same_v<decltype(op.out), ToPicks>;
  auto task = [&](u64 begin, u64 end) {
    std::conditional_t<kToPicks, PickSink, EdgeSink> sink(op, op.out, first_pick(begin));
    body(sink, begin, end);
    return sink.finish();
  };
  kToPicks ? for_ranges(workers, size, grain, task) : for_edge_ranges(workers, size, grain, task);
}

// The draws of several centres, with a lane for each. No loop over the lanes has a branch, so the compiler makes each
// of vectors, as wide as its level has.
struct DrawLanes {
  static constexpr u32 kLanes = 16;

  u32 candidates[kLanes], places[kNarrowFanout][kLanes];

  // Lanes past `count` get draws that mean nothing.
  DrawLanes(const Uniform& op, u32 first_center, u32 count) {
    const Random step = op.random_of_step();
    u32 positions[kLanes] = {};
    for (u32 c = 0; c < kLanes; ++c) candidates[c] = 0;
    for (u32 c = 0; c < count; ++c)
      candidates[c] = op.candidates(first_center + c), positions[c] = op.centers.position(first_center + c);
    u64 states[kLanes];
    for (u32 c = 0; c < kLanes; ++c) states[c] = step[positions[c]].state;
    for (u32 j = 0; j < op.fanout; ++j) op.replace ? draw_any(states, j) : draw_new(states, j, op.fanout);
  }

 private:
  // This is Random::below, from the two products of 32 bits that vectors have.
  static EDGEPACK_HD u32 below(u64 state, u32 bound) {
#if defined(__AVX2__)
    return ((state >> 32) * bound + ((state & kNone) * bound >> 32)) >> 32;
#else
    return Random{state}.below(bound);
#endif
  }

  EDGEPACK_HD void draw_any(const u64* states, u32 j) {
    for (u32 c = 0; c < kLanes; ++c) places[j][c] = below(Random{states[c]}[j].state, candidates[c]);
  }

  EDGEPACK_HD void draw_new(const u64* states, u32 j, u32 fanout) {
    u32 proposals[kLanes], collides[kLanes] = {};
    for (u32 c = 0; c < kLanes; ++c) proposals[c] = below(Random{states[c]}[j].state, candidates[c] - fanout + j + 1);
    for (u32 q = 0; q < j; ++q) {
#pragma GCC unroll 1  // Unrolled first, this loop would stay scalar.
      for (u32 c = 0; c < kLanes; ++c) collides[c] |= places[q][c] == proposals[c];
    }
#pragma GCC unroll 1
    for (u32 c = 0; c < kLanes; ++c)
      places[j][c] = blend(candidates[c] > fanout, blend(collides[c], candidates[c] - fanout + j, proposals[c]), j);
  }
};

// So many centres have half a grain of draws, in whole vectors.
inline u64 centers_in_task(u32 fanout) { return kGrain / 2 / fanout / DrawLanes::kLanes * DrawLanes::kLanes; }

template <class Sink>
void draw_narrow(const Uniform step, Sink& sink, u64 begin, u64 end) {
  for (u64 first = begin; first < end; first += DrawLanes::kLanes) {
    u32 count = lesser<u64>(end - first, DrawLanes::kLanes);
    const DrawLanes lanes(step, first, count);
    for (u32 c = 0; c < count; ++c) {
      u32 picks = picks_among(lanes.candidates[c], step.fanout, step.replace);
      sink.take(first + c, &lanes.places[0][c], picks, DrawLanes::kLanes);
    }
  }
}

template <class Output>
void run(const DrawNarrow<Output>& op, Custom, Workers& workers) {
  auto first_pick = [&](u64 center) { return op.offsets[center]; };
  for_draw_ranges(op, workers, op.active_centers(), centers_in_task(op.fanout), first_pick,
                  [&](auto& sink, u64 begin, u64 end) { draw_narrow(op, sink, begin, end); });
}

// The numbers that one centre's draws have taken, in a table with about four slots for each.
struct TakenSet {
  u32* slots;
  u32 size;

  void clear() const { std::fill_n(slots, size, kNone); }

  // Returns whether the number is new.
  bool insert(u32 number) const {
    u32 slot = hash_below(number, size);
    for (; slots[slot] != kNone; slot = slot + 1 == size ? 0 : slot + 1)
      if (slots[slot] == number) return false;
    slots[slot] = number;
    return true;
  }
};

// Draws that are made in order need no map of proposals. Its memory holds a TakenSet instead.
inline void run(const ClearProposals&, Map, Workers&) {}
inline void run(const InsertProposals&, Spread, Workers&) {}

template <class Output>
void run(const DrawWide<Output>& shared, Spread, Workers& workers) {
  // Moves a task's boundary forward, if it would split draws that may collide.
  auto boundary = [&](u64 number) {
    if (number == shared.size()) return number;
    u64 center = shared.offsets.owner(number, shared.items()), first = shared.offsets[center];
    return first < number && shared.draws_of(center).may_collide() ? first + shared.fanout : number;
  };
  for_draw_ranges(shared, workers, shared.size(), kGrain, boundary, [&](auto& sink, u64 begin, u64 end) {
    if ((begin = boundary(begin)) == (end = boundary(end))) return;
    const DrawWide<Output> op = shared;
    UniformDraws draws{};
    auto draw = [&](u32 center, u32 j, u64 number) {
      if (j == 0 || number == begin) draws = op.draws_of(center);
      u32 place = draws.propose(j);
      if (draws.may_collide()) {
        TakenSet taken{reinterpret_cast<u32*>(op.proposals + 2 * begin), u32(lesser<u64>(4 * u64{op.fanout}, kNone))};
        if (j == 0) taken.clear();
        if (!taken.insert(place)) taken.insert(place = draws.top(j));
      }
      sink.take(center, &place, 1, 1);
    };
    // With a huge fanout a task is far longer than a grain, so it looks for an interrupt itself.
    for (u64 number = begin; number < end && !workers.interrupted(); number += kGrain)
      for_units(op, number, lesser(number + kGrain, end), draw);
  });
}

}  // namespace edgepack::cpu
