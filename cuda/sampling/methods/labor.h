// Layer-neighbour sampling (Balin and Catalyurek 2023, LABOR-0). The centres of a hop share one random number for each
// neighbour, and each keeps the edges of its `fanout` smallest numbers, in ascending order of those.
//
// Every edge must be read, so the work is split by edge and a hub spreads over all threads. A thread *offers* an edge
// to its centre's slots, which are an ordered hash table (Amble and Knuth 1974): it starts at a slot that grows with
// the edge's number, leaves the smaller of two edges in each slot, and carries the other on. Whatever the order of
// threads, the slots end up ascending, and an edge falls off their end only behind `fanout` smaller ones.
//
// The first round offers only the numbers below a cutoff, under which twice the fanout are expected. The few centres
// that then have too few get a second round, for the rest.
#pragma once

#include "sampling/methods/uniform.h"

namespace edgepack {

// The random numbers that one hop has for the nodes of one type. They have 32 bits, so that a vector holds many.
struct NeighborNumbers {
  u64 key;

  // `repeat` counts the centre's earlier edges to the same neighbour.
  EDGEPACK_HD u32 operator()(u32 neighbor, u32 repeat) const {
    return mix(mix(neighbor ^ static_cast<u32>(key)) + static_cast<u32>(key >> 32) + repeat * 0x9e3779b9u);
  }

  // This is the finaliser of MurmurHash3. It is a permutation, so two neighbours never tie.
  static EDGEPACK_HD u32 mix(u32 x) {
    x = (x ^ x >> 16) * 0x85ebca6bu;
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
  }
};

// The slots of a centre that has more edges than the fanout. Each holds an edge's number << 32 | its entry.
struct OfferedEdges {
  static constexpr u32 kSlotsPerPick = 4;
  static constexpr u64 kEmpty = ~u64{0};

  u64* slots;
  u32 degree, fanout;

  EDGEPACK_HD u64 size() const { return u64{kSlotsPerPick} * fanout; }

  // Twice the number of edges that are expected to have smaller numbers. The cutoff is where this reaches size().
  EDGEPACK_HD u64 spread(u32 number) const { return u64{number} * degree >> 31; }
  EDGEPACK_HD bool is_below_cutoff(u32 number) const { return spread(number) < size(); }
  EDGEPACK_HD u32 last_below_cutoff() const { return lesser<u64>(((size() << 31) - 1) / degree, kNone); }

  // No search starts in the last quarter of the slots. `keep_smaller(slot, edge)` returns the larger of the two.
  template <class KeepSmaller>
  EDGEPACK_HD void offer(u32 number, u32 entry, KeepSmaller keep_smaller) const {
    u64 edge = u64{number} << 32 | entry;
    for (u64 slot = lesser(spread(number), size()) * 3 / 4; slot < size() && edge != kEmpty; ++slot)
      edge = keep_smaller(slots + slot, edge);
  }

  // No larger number can be kept any more. Other threads may be lowering it.
  EDGEPACK_HD u32 largest_wanted() const { return atomic_load(slots + size() - 1) >> 32; }

  // Whether a slot is empty is as good as random, so the next two have no branch on it.

  EDGEPACK_HD bool has_enough() const {
    u32 found = 0;
    for (u64 slot = 0; slot < size(); ++slot) found += slots[slot] != kEmpty;
    return found >= fanout;
  }

  // There must be enough.
  EDGEPACK_HD void pick_smallest(u32 center, Pick* picks) const {
    for (u64 slot = 0, found = 0; found < fanout; found += slots[slot++] != kEmpty)
      picks[found] = {center, static_cast<u32>(slots[slot])};
  }
};

struct Labor : Choosing {
  // A node that is a centre twice keeps the same edges twice. Above this degree, only its first appearance reads them.
  static constexpr u32 kHubDegree = 1024;

  PositionMap hubs;  // From a hub's index to its first centre. Its words are followed by those of `slots`.
  u64* slots;
  Prefix<u64> offers;  // The number of edges that this round reads for earlier centres,
  u64* total_offers;   // and for all.
  bool is_second_round;

  EDGEPACK_HD NeighborNumbers numbers() const { return {random_of_neighbors().state}; }
  EDGEPACK_HD bool is_hub(u32 center) const { return rows[center].degree > kHubDegree; }
  EDGEPACK_HD u32 reader_of(u32 center) const { return is_hub(center) ? hubs.find(centers.index(center)) : center; }

  EDGEPACK_HD OfferedEdges offered_to(u32 center) const {
    return {slots + OfferedEdges::kSlotsPerPick * offsets[center], rows[center].degree, fanout};
  }
};

// It takes its size from the device, since the host's bound may be far above the real number of picks.
struct ClearOffers : Labor {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return hubs.slots + u64{OfferedEdges::kSlotsPerPick} * total_picks(); }
  EDGEPACK_HD void operator()(u64 i) const { reinterpret_cast<u64*>(hubs.words)[i] = OfferedEdges::kEmpty; }
};
EDGEPACK_OPERATION(ClearOffers);

struct InsertHubs : Labor {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return active_centers(); }
  EDGEPACK_HD void operator()(u64 center) const {
    if (is_hub(center)) hubs.insert(centers.index(center), center);
  }
};
EDGEPACK_OPERATION(InsertHubs);

struct CountOffers : Labor {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return active_centers(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offers; }

  EDGEPACK_HD u64 operator()(u64 center) const {
    u32 degree = rows[center].degree;
    if (degree <= fanout || reader_of(center) != center) return 0;
    return is_second_round && offered_to(center).has_enough() ? 0 : degree;
  }

  EDGEPACK_HD void finish(u64 total) const { *total_offers = total; }
};
EDGEPACK_OPERATION(CountOffers);

struct OfferEdges : Labor {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return load(total_offers); }
  EDGEPACK_HD u64 items() const { return centers.size(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return offers; }

  // How many earlier entries of the row have the same neighbour as this one.
  EDGEPACK_HD u32 repeat_of(Row row, u32 entry, u32 neighbor) const {
    if (entry == 0 || graph.lists.neighbor(row, entry - 1) != neighbor) return 0;
    return entry - partition_point(0u, entry - 1, [&](u32 i) { return graph.lists.neighbor(row, i) < neighbor; });
  }

  EDGEPACK_HD void operator()(u32 center, u32 entry, u64) const {
    u32 neighbor = graph.lists.neighbor(rows[center], entry);
    u32 number = numbers()(neighbor, repeat_of(rows[center], entry, neighbor));
    OfferedEdges offered = offered_to(center);
    if (offered.is_below_cutoff(number) == is_second_round) return;
    if (is_second_round && number > offered.largest_wanted()) return;
    offered.offer(number, entry, [](u64* slot, u64 edge) { return atomic_keep_smaller(slot, edge); });
  }
};
EDGEPACK_MIN_BLOCKS(OfferEdges, 4);
EDGEPACK_OPERATION(OfferEdges);

struct PickSmallest : Labor {
  using Shape = Map;

  Pick* picks;

  EDGEPACK_HD u64 size() const { return active_centers(); }

  EDGEPACK_HD void operator()(u32 center) const {
    Pick* own = picks + offsets[center];
    if (u32 degree = rows[center].degree; degree <= fanout)
      for (u32 entry = 0; entry < degree; ++entry) own[entry] = {center, entry};
    else
      offered_to(reader_of(center)).pick_smallest(center, own);
  }
};
EDGEPACK_OPERATION(PickSmallest);

inline void choose_labor(ChooseStage& stage, u32 max_degree) {
  if (stage.choosing.fanout >= max_degree) return choose_uniformly(stage, /*replace=*/false, /*may_collide=*/false);
  auto [centers, picks] = stage.bounds;
  stage.count(CountPicks{stage.counting, /*replace=*/false});

  u32 hub_slots = max_degree > Labor::kHubDegree ? lesser<u64>(centers + centers / 2 + 1, kNone) : 0;
  u64 words = hub_slots + OfferedEdges::kSlotsPerPick * picks, *table = stage.scratch<u64>(words);
  Labor labor{{stage.choosing},      {reinterpret_cast<u32*>(table), hub_slots},
              table + hub_slots,     stage.scratch_for_scan<u64>(centers),
              stage.scratch<u64>(1), false};
  stage.launch(ClearOffers{labor}, words);
  if (hub_slots) stage.launch(InsertHubs{labor}, centers);
  for (int round = 0; round < 2; ++round) {
    labor.is_second_round = round;
    stage.launch(CountOffers{labor}, centers);
    stage.launch(OfferEdges{labor}, centers * max_degree);
  }
  stage.launch(PickSmallest{labor, stage.picks(Place::kEntry)}, centers);
}

}  // namespace edgepack
