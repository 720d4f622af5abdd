// Starts a batch from nodes, and moves one into larger arrays.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "ops/times.h"
#include "sampling/counters.h"
#include "sampling/nodes.h"
#include "table/keys.h"
#include "table/values.h"

namespace edgepack {

// Empties maps, by setting them to all ones. Unlike a memset, it is a kernel among the others in a CUDA graph, and on
// the CPU it has all the threads.
struct ClearMaps {
  using Shape = Map;

  Bytes16* units;
  u64 count;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD void operator()(u64 i) const { units[i] = {~u64{0}, ~u64{0}}; }
};
EDGEPACK_OPERATION(ClearMaps);

// A batch's random seed: the generator's state, unless there are `parts` on the device to make that from.
struct RandomSeed {
  u64 state;
  Ids parts;

  // This must agree with sampling/_random_seed.py.
  EDGEPACK_HD Random generator() const {
    Random random{0};
    for (u64 i = 0; i < parts.size; ++i) random = random[parts[i]];
    return parts.size ? random[~parts.size] : Random{state};
  }
};

// The first operation of every batch. It empties the maps, zeroes the sums and resets the status.
struct InitBatch {
  using Shape = Map;

  ClearMaps maps;
  u64* sums;
  u64 sum_count;  // It is at least 1.
  BatchStatus* status;
  RandomSeed seed;

  EDGEPACK_HD u64 size() const { return maps.size() > sum_count ? maps.size() : sum_count; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i < maps.size()) maps(i);
    if (i < sum_count) sums[i] = 0;
    if (i == 0)
      *status = {{kNoFault, 0, kIdleTicket}, kNoFault, kNoFault, {kNone, kNone, kNone}, 0, seed.generator(), 0};
  }
};
EDGEPACK_OPERATION(InitBatch);

// Looks up one type's seeds, and gives them that type's first positions.
struct InsertSeeds {
  using Shape = Map;

  Keys keys;
  Ids seeds;
  Times times;
  u32 node_type, first_tree;

  Nodes nodes;
  Time* seed_times;  // By tree. It is null unless the batch is temporal.
  u64* seed_count;
  BatchStatus* status;

  EDGEPACK_HD u64 size() const { return seeds.size; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (i == 0) *seed_count = seeds.size;
    u64 key = seeds[i], item = u64{node_type} << kInputShift | i;
    u32 index = nodes.indices[i] = keys.index(key), tree = first_tree + i;
    if (nodes.trees) nodes.trees[i] = tree;
    if (seed_times && (seed_times[tree] = times[i]).is_nan()) atomic_min(&status->bad_time, item);
    if (index == kNone) {
      nodes.unknown_keys[i] = key;
      status->refuse(item);
    } else {
      nodes.insert(index, tree, i);
    }
  }
};
EDGEPACK_OPERATION(InsertSeeds);

// The new map must be empty.
struct MoveNodes {
  using Shape = Map;

  Nodes from, to;
  DeviceCount count;

  EDGEPACK_HD u64 size() const { return count.get(); }

  EDGEPACK_HD void operator()(u64 position) const {
    u32 index = to.indices[position] = from.indices[position];
    u32 tree = from.trees ? to.trees[position] = from.trees[position] : 0;
    if (index != kNone) to.insert(index, tree, position);
  }
};
EDGEPACK_OPERATION(MoveNodes);

struct MoveEdges {
  using Shape = Map;

  Edges from, to;
  DeviceCount count;

  EDGEPACK_HD u64 size() const { return count.get(); }

  EDGEPACK_HD void operator()(u64 edge) const {
    to.neighbors[edge] = from.neighbors[edge];
    to.centers[edge] = from.centers[edge];
    if (from.ids) to.ids[edge] = from.ids[edge];
    if (from.times) to.times[edge] = from.times[edge];
    if (from.weights) to.weights[edge] = from.weights[edge];
  }
};
EDGEPACK_OPERATION(MoveEdges);

}  // namespace edgepack
