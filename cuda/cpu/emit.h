// Writing a batch, with sparse keys prefetched.
#pragma once

#include <algorithm>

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

// Writes items [begin, end) where every position is final and nothing is padded. Each array then has a loop of its own,
// which the compiler makes of vectors.
template <class T>
void copy_out(const Emit::Writer<T>& writer, u64 begin, u64 end) {
  auto widen = [&](u64 offset, const u32* from, u64 stop) {
    std::copy(from + begin, from + stop, reinterpret_cast<T*>(writer.start + offset) + begin);
  };
  const Emit& op = writer.op;
  const u32* indices = op.nodes.indices;
  const Keys keys = op.keys;
  u64 *out = reinterpret_cast<u64*>(writer.start), stop = lesser<u64>(end, writer.nodes);
  u32 has_unknown = 0;
  for (u64 i = begin; i < stop; ++i) has_unknown |= indices[i] == kNone;
  if (has_unknown) {
    for (u64 i = begin; i < end; ++i) writer(i);
    return;
  }
  if (keys.sorted) {
    for (u64 i = begin; i < stop; ++i)
      keys.prefetch_key(indices[lesser(i + kAhead, stop - 1)]), out[i] = keys.key(indices[i]);
  } else {
    for (u64 i = begin; i < stop; ++i) out[i] = keys.first + indices[i];
  }
  if (begin < stop) widen(writer.at.indices, indices, stop);
  if (begin < stop && writer.shape.has_trees) widen(writer.at.trees, op.nodes.trees, stop);
  if (begin >= (stop = lesser<u64>(end, writer.edges))) return;
  widen(writer.at.edge_index, op.edges.neighbors, stop);
  widen(writer.at.edge_index + writer.edges * sizeof(T), op.edges.centers, stop);
  if (writer.shape.has_ids)
    std::copy(op.edges.ids + begin, op.edges.ids + stop, reinterpret_cast<u64*>(writer.start + writer.at.ids) + begin);
}

inline void run(const Emit& op, Custom, Workers& workers) {
  op.with_writer([&](const auto& shared) {
    bool is_final = !op.padded && shared.assigned_edges == shared.edges && shared.assigned_nodes == shared.nodes;
    for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
      const auto writer = shared;
      if (is_final) return copy_out(writer, begin, end);
      for (u64 i = begin; i < end; ++i) {
        if (op.keys.sorted) prefetch_keys(writer, i + kAhead);
        writer(i);
      }
    });
    shared.finish();
  });
}

}  // namespace edgepack::cpu
