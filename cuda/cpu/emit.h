// Writing a batch, with sparse keys prefetched.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/emit.h"

namespace edgepack::cpu {

// Fetches the keys that item i may write: that of a node with a position, and that of an edge that may have found a new
// one.
template <class Writer>
EDGEPACK_HD void prefetch_keys(const Writer& writer, u64 i) {
  const Emit& op = writer.op;
  if (i < writer.assigned_nodes && op.nodes.indices[i] != kNone) op.keys.prefetch_key(op.nodes.indices[i]);
  if (writer.assigned_edges <= i && i < writer.edges)
    op.keys.prefetch_key(op.unassigned.neighbors[i - writer.assigned_edges]);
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

}  // namespace edgepack::cpu
