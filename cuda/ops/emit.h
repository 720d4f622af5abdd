// Writes a finished batch in the caller's types, compactly, although only the device knows its size yet.
#pragma once

#include "ops/batch.h"
#include "ops/prefix.h"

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

// The edges of the last step, which is the largest. Emit does Relabel's work for them on their way out, if it writes
// both their relation and their nodes' type. Otherwise these cells are Emit's own, which leaves none.
struct Unlabelled {
  Prefix<u32> ranks;
  const u32 *drawn, *center_trees;
  u32 known_cell, first_edge_cell;
};

struct Emit {
  using Shape = Custom;

  Ledger ledger;
  Keys keys;
  Nodes nodes;
  Edges edges;
  Unlabelled rest;
  Form form;  // Its sizes count only if `padded`.
  char* out;
  u32 node_cell, edge_cell;
  u32 start_cell, end_cell;  // Byte offsets from `out`: each Emit starts where the last one ended.
  bool padded, strict;

  // The per-item body, with all that is the same for every item worked out.
  template <class T>
  struct Writer {
    const Emit& op;
    u32 nodes, edges, known, labelled;
    Form form;
    FormLayout at;
    char* start;

    EDGEPACK_HD explicit Writer(const Emit& op)
        : op(op),
          nodes(op.ledger.size(op.node_cell)),
          edges(op.ledger.size(op.edge_cell)),
          known(op.ledger.size(op.rest.known_cell)),
          labelled(op.ledger.size(op.rest.first_edge_cell)),
          form(op.form) {
      if (!op.padded) form.nodes = nodes, form.edges = edges;
      at = form_layout(form);
      start = op.out + load(op.ledger.cells + op.start_cell);
    }

    EDGEPACK_HD u64 size() const { return form.nodes > form.edges ? form.nodes : form.edges; }

    template <class U>
    EDGEPACK_HD void put(u64 offset, u64 i, U value) const {
      reinterpret_cast<U*>(start + offset)[i] = value;
    }

    EDGEPACK_HD void put_node(u64 position, u64 key, T index, T tree) const {
      put<u64>(0, position, key);
      put<T>(at.indices, position, index);
      if (form.trees) put<T>(at.trees, position, tree);
    }

    EDGEPACK_HD void put_edge(u64 i, T neighbor, T center, i64 id) const {
      put<T>(at.edge_index, i, neighbor);
      put<T>(at.edge_index, form.edges + i, center);
      if (form.ids) put<i64>(at.ids, i, id);
    }

    EDGEPACK_HD void operator()(u64 i) const {
      if (i < known) {
        u32 index = op.nodes.indices[i];
        T tree = form.trees ? op.nodes.trees[i] : 0;
        index == kNone ? put_node(i, op.nodes.strangers[i], -1, tree) : put_node(i, op.keys.key(index), index, tree);
      } else if (nodes <= i && i < form.nodes) {
        put_node(i, 0, -1, -1);
      }
      if (i < edges) {
        u32 neighbor = op.edges.neighbor[i], center = op.edges.center[i];
        if (i >= labelled && neighbor >= known) {
          u32 winner = neighbor - known;
          neighbor = known + op.rest.ranks[winner];
          if (winner == i - labelled) {
            u32 index = op.rest.drawn[winner];
            put_node(neighbor, op.keys.key(index), index, form.trees ? op.rest.center_trees[center] : 0);
          }
        }
        put_edge(i, neighbor, center, form.ids ? op.edges.ids[i] : 0);
      } else if (i < form.edges) {
        put_edge(i, -1, -1, -1);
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
