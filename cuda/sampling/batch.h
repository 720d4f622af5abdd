// The host's side of a batch. It launches the steps in order, and connects each to the sizes that earlier ones leave on
// the device. What to launch, and with how much memory, has been decided in Python.
#pragma once

#include <optional>

#include "sampling/emit.h"
#include "sampling/step.h"
#include "sampling/workspace.h"

namespace edgepack {

inline PartShape part_shape(const Recipe& recipe, const std::vector<u64>& nodes, const std::vector<u64>& edges,
                            u64 part) {
  bool has_nodes = part < nodes.size(), has_edges = part < edges.size();
  RelationRecipe relation = has_edges ? recipe.relations[part] : RelationRecipe{};
  return {has_nodes ? nodes[part] : 0,
          has_edges ? edges[part] : 0,
          recipe.index_bytes,
          has_nodes && recipe.disjoint,
          relation.has_ids,
          relation.gives_times,
          relation.gives_weights};
}

// A graph's relations, by number. Both are null if a batch is only being measured.
struct Relations {
  const Graph* graphs;
  const WeightValues* weights;
};

class Batch {
 public:
  BatchCounters counters;
  SeedArrays seeds;
  BatchArrays arrays;
  std::vector<Replies> replies;  // If the recipe is remote: for each step of the segment that is launched next.

  // The recipe must outlive the batch. Nothing is launched yet.
  void lay_out(Arena& arena, const Recipe& recipe, const SeedCounts& seed_counts, const Capacity& capacity) {
    recipe_ = &recipe;
    counters.lay_out(arena, recipe);
    seeds.lay_out(arena, recipe, seed_counts, &counters.status->ticket);
    arrays.lay_out(arena, recipe, capacity, seeds);
  }

  u64* seed_count(u32 node_type) const { return counters.nodes_per_hop + u64{node_type} * (recipe_->hops + 1); }

  // Empties the batch. The seeds must be inserted next.
  void start(Queue& queue, const RandomSeed& seed) {
    u64 types = arrays.nodes.size();
    node_counts_.resize(types);
    for (u64 type = 0; type < types; ++type) node_counts_[type] = {seed_count(type)};
    edge_counts_.assign(arrays.edges.size(), zero());
    frontier_begins_.assign(types, zero());
    frontier_ends_ = node_counts_;
    hop_ = 0;
    unassigned_.reset();

    ClearMaps maps = arrays.clear_from(reinterpret_cast<u64>(seeds.links.pairs.words));
    u64 sums = counters.part_offsets + 1 - counters.nodes_per_hop;
    InitBatch init{maps, counters.nodes_per_hop, sums, counters.status, seed};
    queue.launch(init, init.size());
  }

  // Copies the batch into larger arrays. The old ones are free once the queue has passed this.
  void move(Queue& queue, Arena& arena, const Capacity& capacity) {
    BatchArrays old = arrays;
    arrays.lay_out(arena, *recipe_, capacity, seeds);
    ClearMaps maps = arrays.clear_from(arrays.maps_begin);
    queue.launch(maps, maps.size());
    for (u64 type = 0; type < old.nodes.size(); ++type)
      if (u64 bound = capacity.nodes[type])
        queue.launch(MoveNodes{old.nodes[type], arrays.nodes[type], node_counts_[type]}, bound);
    for (u64 relation = 0; relation < old.edges.size(); ++relation)
      if (DeviceCount count = edge_counts_[relation]; count.value != zero().value)
        queue.launch(MoveEdges{old.edges[relation], arrays.edges[relation], count}, capacity.edges[relation]);
  }

  // The centres of a step of the hop that comes next, or that is under way.
  Frontier centers_of(u64 number) {
    const StepRecipe& recipe = recipe_->steps[number];
    advance_to(recipe.hop);
    u32 type = recipe.center_type;
    return {arrays.nodes[type].indices, arrays.nodes[type].trees, nullptr, frontier_begins_[type],
            frontier_ends_[type]};
  }

  // Launches a segment's steps, and then counts the picks of the steps that follow it, or only their centres if they
  // are remote. All take turns in the scratch.
  int launch(Queue& queue, Arena& scratch, const Segment& segment, Relations stored) {
    u64 number = segment.first_step, mark = scratch.mark();
    for (Bounds bounds : segment.bounds) {
      scratch.rewind(mark);
      run(queue, scratch, number, step(number, bounds, segment, stored));
      ++number;
    }
    for (u64 centers : segment.counted_centers) {
      scratch.rewind(mark);
      EdgeDraw draw = step(number++, {centers, 0}, segment, stored).draw;
      if (draw.is_remote)
        queue.launch(CountCenters{draw.counting.centers, draw.counting.counts}, 1);
      else
        choose_edges(queue, scratch, draw, nullptr);
    }
    return queue.status;
  }

  // Writes the result, after the last segment. `keys` has those of each node type.
  int emit(Queue& queue, const Segment& segment, const Keys* keys, char* out, bool strict) const {
    for (u64 part = 0; part < part_count(*recipe_); ++part) {
      Emit op{};
      op.node_count = op.edge_count = zero();
      if (part < arrays.nodes.size())
        op.keys = keys[part], op.nodes = arrays.nodes[part], op.node_count = node_counts_[part];
      if (part < arrays.edges.size()) op.edges = arrays.edges[part], op.edge_count = edge_counts_[part];
      op.unassigned.known = op.node_count, op.unassigned.first_edge = op.edge_count;
      if (unassigned_ && part == recipe_->steps.back().relation) op.unassigned = *unassigned_;
      op.shape = part_shape(*recipe_, segment.nodes, segment.edges, part);
      op.out = out, op.offsets = counters.part_offsets + part, op.status = counters.status;
      op.padded = segment.is_fixed, op.strict = strict;
      queue.launch(op, std::max(op.shape.nodes, op.shape.edges));
      if (op.shape.has_times || op.shape.has_weights) queue.launch(EmitValues{op}, op.shape.edges);
    }
    return queue.status;
  }

 private:
  DeviceCount zero() const { return {&counters.status->zero}; }

  // A hop expands the nodes that the one before it found, or with `revisit` all nodes so far.
  void advance_to(u32 hop) {
    if (hop == hop_) return;
    if (!recipe_->revisit) frontier_begins_ = hop == hop_ + 1 ? frontier_ends_ : node_counts_;
    frontier_ends_ = node_counts_;
    hop_ = hop;
  }

  Step step(u64 number, Bounds bounds, const Segment& segment, Relations stored) {
    const StepRecipe& recipe = recipe_->steps[number];
    u32 hop = recipe.hop, relation = recipe.relation, to = recipe.neighbor_type;
    const Edges& edges = arrays.edges[relation];
    StepCounts* counts = counters.steps + number;
    DeviceCount first_edge = edge_counts_[relation];
    Limit edge_limit{segment.is_fixed ? segment.edges[relation] : kNoLimit, {hop, kNone, relation}};
    Limit node_limit{segment.is_fixed ? segment.nodes[to] : kNoLimit, {hop, to, kNone}};

    Step step{};
    step.draw = edge_draw(*recipe_, recipe, bounds, seeds.times, counters.status, counts);
    const RelationRecipe& described = recipe_->relations[relation];
    step.draw.exclusion = {recipe.exclusion, seeds.links, described.first_id};
    step.draw.values = {{}, described.time_kind, edges.times, edges.weights};
    step.draw.is_remote = recipe_->is_remote;
    if (number - segment.first_step < replies.size()) step.draw.replies = replies[number - segment.first_step];
    Counting& counting = step.draw.counting;
    if (stored.graphs) counting.graph = stored.graphs[relation];
    if (stored.weights) step.draw.values.stored_weights = stored.weights[relation];
    counting.centers = centers_of(number);
    counting.first_edge = first_edge, counting.edge_limit = edge_limit;

    Placing& placing = step.placing;
    placing.edges = {edges.centers, edges.ids, first_edge, {&counts->edges_end}, nullptr};
    placing.center_trees = counting.centers.trees, placing.nodes = arrays.nodes[to], placing.known = node_counts_[to];
    placing.neighbor_positions = edges.neighbors;
    u64* hop_edges = counters.edges_per_hop + u64{relation} * recipe_->hops + hop;
    step.totals = {counts, seed_count(to) + 1 + hop, hop_edges, node_limit, counters.status};
    step.is_last_of_type = recipe.is_last_of_type;
    return step;
  }

  void run(Queue& queue, Arena& scratch, u64 number, const Step& step) {
    const StepRecipe& recipe = recipe_->steps[number];
    node_counts_[recipe.neighbor_type] = {&step.totals.counts->nodes_end};
    edge_counts_[recipe.relation] = {&step.totals.counts->edges_end};
    if (queue.fuse_step && queue.fuse_step(queue, scratch, step)) return;
    AssignPositions assign = launch_step(queue, scratch, step);
    if (number + 1 == recipe_->steps.size() && recipe.relation == recipe.neighbor_type)
      unassigned_ = {assign.known, assign.edges.begin, assign.ranks, assign.edges.neighbors, assign.center_trees};
    else
      queue.launch(assign, step.draw.bounds.picks);
  }

  const Recipe* recipe_ = nullptr;
  u32 hop_ = 0;
  std::vector<DeviceCount> node_counts_, frontier_begins_, frontier_ends_;  // By node type.
  std::vector<DeviceCount> edge_counts_;                                    // By relation.
  std::optional<Unassigned> unassigned_;
};

// The bytes that a segment needs.
struct Footprint {
  u64 counters_and_seeds, arrays, scratch, result;
};

// Lays the segment out and runs it, with no memory and no back end.
inline Footprint measure(const Recipe& recipe, const SeedCounts& seed_counts, const Segment& segment) {
  Batch batch;
  Arena workspace, scratch;
  Queue nowhere;
  u64 start = workspace.mark(), result = 0;
  batch.lay_out(workspace, recipe, seed_counts, segment.capacity);
  batch.start(nowhere, {});
  batch.launch(nowhere, scratch, segment, {});
  for (u64 part = 0; part < part_count(recipe); ++part)
    result += part_layout(part_shape(recipe, segment.nodes, segment.edges, part)).end;
  return {batch.arrays.maps_begin - start, workspace.mark() - batch.arrays.maps_begin, scratch.nbytes(), result};
}

}  // namespace edgepack
