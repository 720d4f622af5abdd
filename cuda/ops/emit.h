// Writes a finished batch in the caller's types, compactly, although only the device knows its size yet.
#pragma once

#include "ops/hop.h"

namespace edgepack {

// Byte offsets in a batch's one allocation, which starts with the keys.
struct BatchLayout {
  u64 indices, edge_index, end;
};

EDGEPACK_HD BatchLayout batch_layout(Ends size, u32 index_bytes) {
  constexpr u64 kAlign = 256;  // What DLPack asks of a tensor.
  u64 indices = (size.nodes * 8 + kAlign - 1) / kAlign * kAlign;
  u64 edge_index = indices + (size.nodes * index_bytes + kAlign - 1) / kAlign * kAlign;
  return {indices, edge_index, edge_index + 2 * size.edges * index_bytes};
}

struct Emit {
  using Shape = Map;

  Hop batch;  // With `hop` at the number of hops.
  char* out;
  u32 index_bytes;

  EDGEPACK_HD Ends ends() const { return {batch.known(), batch.first_edge()}; }
  EDGEPACK_HD u64 size() const { return ends().nodes > ends().edges ? ends().nodes : ends().edges; }

  EDGEPACK_HD void operator()(u64 i) const { index_bytes == 8 ? write<i64>(i) : write<std::int32_t>(i); }

  template <class T>
  EDGEPACK_HD void write(u64 i) const {
    Ends total = ends();
    BatchLayout layout = batch_layout(total, sizeof(T));
    if (i < total.nodes) {
      u32 index = batch.nodes[i];  // Only a seed can be unknown.
      reinterpret_cast<u64*>(out)[i] = index == kNone ? batch.seeds[i] : batch.graph.keys.key(index);
      reinterpret_cast<T*>(out + layout.indices)[i] = index == kNone ? T{-1} : static_cast<T>(index);
    }
    if (i < total.edges) {
      T* edge_index = reinterpret_cast<T*>(out + layout.edge_index);
      edge_index[i] = batch.neighbor[i];
      edge_index[total.edges + i] = batch.center[i];
    }
  }
};

}  // namespace edgepack
