// Where a batch keeps what it has found so far. Only the host reads these structs.
#pragma once

#include <algorithm>
#include <numeric>

#include "sampling/links.h"
#include "sampling/plan.h"
#include "sampling/seeds.h"

namespace edgepack {

inline u64 part_count(const Recipe& recipe) { return std::max(recipe.num_nodes.size(), recipe.relations.size()); }

// They lie in this order, in one array, so that the host can read any run of them with one copy.
struct BatchCounters {
  BatchStatus* status;
  u64* nodes_per_hop;  // For each node type: its seeds, and then the nodes that each hop added.
  u64* edges_per_hop;  // For each relation: the edges that each hop added.
  u64* part_offsets;   // Where each part of the result starts, and where the last one ends.
  StepCounts* steps;

  void lay_out(Arena& arena, const Recipe& recipe) {
    u64 node_sums = recipe.num_nodes.size() * (recipe.hops + 1), edge_sums = recipe.relations.size() * recipe.hops;
    u64 words = node_sums + edge_sums + part_count(recipe) + 1;
    status = reinterpret_cast<BatchStatus*>(
        arena.take<char>(sizeof(BatchStatus) + words * sizeof(u64) + recipe.steps.size() * sizeof(StepCounts)));
    nodes_per_hop = reinterpret_cast<u64*>(status + 1);
    edges_per_hop = nodes_per_hop + node_sums;
    part_offsets = edges_per_hop + edge_sums;
    steps = reinterpret_cast<StepCounts*>(nodes_per_hop + words);
  }
};

// What the seeds leave for the whole batch. It stays where it is when the batch moves.
struct SeedArrays {
  std::vector<u64*> unknown_keys;  // By node type.
  u64 count;                       // Of all types.
  Time* times;                     // By tree. It is null unless the batch is temporal.
  LinkEnds ends;
  SeedLinks links;  // Whatever inserts links sets their number, and that of their negatives.

  // The two sets come last, so that they are cleared together with the maps, which follow.
  void lay_out(Arena& arena, const Recipe& recipe, const SeedCounts& counts, u32* ticket) {
    u64 total = count = std::accumulate(counts.by_type.begin(), counts.by_type.end(), u64{0});
    u64 end_count = counts.links ? total : 0, slots = 2 * counts.links + 1;
    unknown_keys.clear();
    for (u64 of_type : counts.by_type) unknown_keys.push_back(arena.take<u64>(of_type));
    times = recipe.temporal ? arena.take<Time>(total) : nullptr;
    ends = {arena.take<u32>(end_count), arena.take<u32>(end_count), arena.take<u32>(end_count),
            arena.take_prefix<u32>(end_count, ticket)};
    u64 id_slots = counts.links ? 2 * counts.excluded_ids + 1 : 0;
    links = {{arena.take<u64>(slots), u32(slots)}, {arena.take<u64>(id_slots), u32(id_slots)}, ends.indices, 0, 0};
  }
};

// The arrays that grow with the batch.
struct BatchArrays {
  std::vector<Nodes> nodes;
  std::vector<Edges> edges;
  u64 maps_begin, maps_end;  // The addresses between which all the maps lie.

  void lay_out(Arena& arena, const Recipe& recipe, const Capacity& capacity, const SeedArrays& seeds) {
    nodes.resize(recipe.num_nodes.size());
    edges.resize(recipe.relations.size());
    maps_begin = arena.mark();
    for (u64 type = 0; type < nodes.size(); ++type)
      nodes[type].positions = take_map(arena, recipe, capacity, type, seeds.count);
    maps_end = arena.mark();
    for (u64 type = 0; type < nodes.size(); ++type) {
      nodes[type].indices = arena.take<u32>(capacity.nodes[type]);
      nodes[type].unknown_keys = seeds.unknown_keys[type];
      nodes[type].trees = recipe.disjoint ? arena.take<u32>(capacity.nodes[type]) : nullptr;
    }
    for (u64 relation = 0; relation < edges.size(); ++relation) {
      u64 count = capacity.edges[relation];
      const RelationRecipe& wanted = recipe.relations[relation];
      edges[relation] = {arena.take<u32>(count), arena.take<u32>(count),
                         wanted.has_ids ? arena.take<u64>(count) : nullptr,
                         wanted.gives_times ? arena.take<u64>(count) : nullptr,
                         wanted.gives_weights ? arena.take<double>(count) : nullptr};
    }
  }

  // Empties everything from `begin` to the end of the maps, the gaps between them included.
  ClearMaps clear_from(u64 begin) const {
    unpoison(begin, maps_end - begin);
    return {reinterpret_cast<Bytes16*>(begin), (maps_end - begin) / sizeof(Bytes16)};
  }

 private:
  // A direct map has a word for every node of the type. A hashed one costs four words for each entry: three for its
  // slots at a load of two thirds, and one for the step's array of slots. It is taken only if it is smaller even after
  // those arrays are rounded up, so that a smaller batch never needs a larger workspace. `largest_direct_map` in
  // sampling/_plan.py has the same rule.
  static PositionMap take_map(Arena& arena, const Recipe& recipe, const Capacity& capacity, u64 type, u64 seeds) {
    u64 entries = capacity.map_entries[type], slots = lesser<u64>(entries + entries / 2 + 1, kNone);
    bool is_hashed = recipe.disjoint || 4 * entries + Arena::kAlignment < recipe.num_nodes[type];
    if (!is_hashed) return {arena.take<u32>(recipe.num_nodes[type]), 0};
    bool is_divided =
        recipe.disjoint && recipe.num_nodes.size() == 1 && seeds && every_tree_fits(recipe, entries / seeds);
    return {arena.take<u32>(2 * slots), u32(slots), is_divided ? u32(slots / seeds) : 0};
  }

  // Whether the fanouts keep each tree within `room` nodes, in a graph of one node type.
  static bool every_tree_fits(const Recipe& recipe, u64 room) {
    u64 nodes = 1, centers = 0, expanded = 0, hop = ~u64{0};
    for (const StepRecipe& step : recipe.steps) {
      if (step.hop != hop) hop = step.hop, centers = nodes - expanded, expanded = recipe.revisit ? 0 : nodes;
      if ((nodes += centers * step.fanout) > room) return false;
    }
    return nodes <= room;
  }
};

}  // namespace edgepack
