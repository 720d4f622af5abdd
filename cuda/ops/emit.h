// Writes a finished batch in the caller's types, compactly, although only the device knows its size yet.
#pragma once

#include "ops/batch.h"

namespace edgepack {

// What one Emit writes: a node type and a relation, either of which may be absent.
struct Form {
  u64 nodes, edges;
  u32 index_bytes;
  bool trees, ids;
};

// Byte offsets from its keys, each as aligned as DLPack asks.
struct FormLayout {
  u64 indices, trees, edge_index, ids, end;
};

EDGEPACK_HD FormLayout form_layout(Form form) {
  auto aligned = [](u64 bytes) { return (bytes + 255) / 256 * 256; };
  FormLayout at;
  at.indices = aligned(form.nodes * 8);
  at.trees = at.indices + aligned(form.nodes * form.index_bytes);
  at.edge_index = at.trees + (form.trees ? at.trees - at.indices : 0);
  at.ids = at.edge_index + aligned(2 * form.edges * form.index_bytes);
  at.end = at.ids + (form.ids ? aligned(form.edges * 8) : 0);
  return at;
}

struct Emit {
  using Shape = Custom;

  Ledger ledger;
  Keys keys;
  Nodes nodes;
  Edges edges;
  Form form;  // Its sizes count only if `padded`.
  char* out;
  u32 node_cell, edge_cell;
  u32 start_cell, end_cell;  // Byte offsets from `out`: each Emit starts where the last one ended.
  bool padded, strict;

  // The per-item body, with all that is the same for every item worked out.
  template <class T>
  struct Writer {
    const Emit& op;
    u64 nodes, edges;
    Form form;
    FormLayout at;
    char* start;

    EDGEPACK_HD explicit Writer(const Emit& op)
        : op(op), nodes(op.ledger.size(op.node_cell)), edges(op.ledger.size(op.edge_cell)), form(op.form) {
      if (!op.padded) form.nodes = nodes, form.edges = edges;
      at = form_layout(form);
      start = op.out + load(op.ledger.cells + op.start_cell);
    }

    EDGEPACK_HD u64 size() const { return form.nodes > form.edges ? form.nodes : form.edges; }

    template <class U>
    EDGEPACK_HD void put(u64 offset, u64 i, U value) const {
      reinterpret_cast<U*>(start + offset)[i] = value;
    }

    EDGEPACK_HD void operator()(u64 i) const {
      if (i < form.nodes) {
        bool real = i < nodes;
        u32 index = real ? op.nodes.indices[i] : kNone;
        put<u64>(0, i, index != kNone ? op.keys.key(index) : real ? op.nodes.strangers[i] : 0);
        put<T>(at.indices, i, index == kNone ? T{-1} : static_cast<T>(index));
        if (form.trees) put<T>(at.trees, i, real ? static_cast<T>(op.nodes.trees[i]) : T{-1});
      }
      if (i < form.edges) {
        bool real = i < edges;
        put<T>(at.edge_index, i, real ? static_cast<T>(op.edges.neighbor[i]) : T{-1});
        put<T>(at.edge_index, form.edges + i, real ? static_cast<T>(op.edges.center[i]) : T{-1});
        if (form.ids) put<i64>(at.ids, i, real ? static_cast<i64>(op.edges.ids[i]) : -1);
      }
    }

    // Once.
    EDGEPACK_HD void finish() const {
      op.ledger.cells[op.end_cell] = start - op.out + at.end;
      BatchStatus& status = *op.ledger.status;
      status.outcome = (op.strict && status.refused != kNoFault) * kUnknownSeed |
                       (status.bad_time != kNoFault) * kTimeIsNan | (status.overflow != kNoFault) * kOverflow;
    }
  };

  template <class Loop>
  EDGEPACK_HD void with_writer(Loop loop) const {
    form.index_bytes == 8 ? loop(Writer<i64>(*this)) : loop(Writer<std::int32_t>(*this));
  }
};

// The positions of links' ends.
struct EmitPositions {
  using Shape = Map;

  const u32* positions;
  void* out;
  u64 count;
  u32 index_bytes;

  EDGEPACK_HD u64 size() const { return count; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (index_bytes == 8)
      static_cast<u64*>(out)[i] = positions[i];
    else
      static_cast<u32*>(out)[i] = positions[i];
  }
};

}  // namespace edgepack
