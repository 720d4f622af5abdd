// Uniform draws. One thread makes all of a centre's draws that may collide, in order, so it needs no atomics.
#pragma once

#include <algorithm>

#include "cpu/decode.h"
#include "sampling/methods/uniform.h"

namespace edgepack::cpu {

// Takes consecutive draws to their Output.
template <class Output>
struct DrawSink;

template <>
struct DrawSink<ToPicks> {
  Pick* next;

  DrawSink(const Choosing&, const ToPicks& out, u64 first_pick) : next(out.picks + first_pick) {}
  EDGEPACK_HD void prefetch(const Choosing&, u32) const {}
  EDGEPACK_HD void take(const Choosing&, u32 center, u32 place) { *next++ = {center, place}; }
};

template <>
struct DrawSink<ToEdges> {
  StagedDecoder decoder;

  DrawSink(const Choosing& op, const ToEdges& out, u64 first_pick) : decoder(op.graph.lists, out.writer, first_pick) {}
  EDGEPACK_HD void prefetch(const Choosing& op, u32 center) const { op.graph.lists.prefetch_body(op.rows[center]); }
  EDGEPACK_HD void take(const Choosing& op, u32 center, u32 entry) {
    decoder.push(op.centers.position(center), op.rows[center], entry);
  }
};

template <class Output>
void run(const DrawNarrow<Output>& shared, Custom, Workers& workers) {
  constexpr u32 kCentersAhead = 8;
  for_ranges(workers, shared.active_centers(), kGrain / kNarrowFanout, [&](u64 begin, u64 end) {
    const DrawNarrow<Output> op = shared;
    DrawSink<Output> sink(shared, shared.out, op.offsets[begin]);
    for (u64 center = begin; center < end; ++center) {
      if (center + kCentersAhead < end) sink.prefetch(op, center + kCentersAhead);
      UniformDraws draws = op.draws_of(center);
      u32 taken[kNarrowFanout];
      for (u32 j = 0, count = draws.size(); j < count; ++j) {
        u32 place = draws.propose(j);
        if (draws.may_collide()) {
          bool collides = false;
          for (u32 earlier = 0; earlier < j; ++earlier) collides |= taken[earlier] == place;
          place = taken[j] = collides ? draws.top(j) : place;
        }
        sink.take(op, center, place);
      }
    }
  });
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
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    if ((begin = boundary(begin)) == (end = boundary(end))) return;
    const DrawWide<Output> op = shared;
    DrawSink<Output> sink(shared, shared.out, begin);
    UniformDraws draws{};
    auto draw = [&](u32 center, u32 j, u64 number) {
      if (j == 0 || number == begin) draws = op.draws_of(center);
      u32 place = draws.propose(j);
      if (draws.may_collide()) {
        TakenSet taken{reinterpret_cast<u32*>(op.proposals + 2 * begin), u32(lesser<u64>(4 * u64{op.fanout}, kNone))};
        if (j == 0) taken.clear();
        if (!taken.insert(place)) taken.insert(place = draws.top(j));
      }
      sink.take(op, center, place);
    };
    // With a huge fanout a task is far longer than a grain, so it looks for an interrupt itself.
    for (u64 number = begin; number < end && !workers.interrupted(); number += kGrain)
      for_units(op, number, lesser(number + kGrain, end), draw);
  });
}

}  // namespace edgepack::cpu
