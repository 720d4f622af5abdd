// The times and the weights of a batch's edges. They are read after the neighbours, by operations of their own, so that
// a batch without them does not pay for their registers.
#pragma once

#include "sampling/decode.h"
#include "sampling/emit.h"
#include "table/weight_values.h"

namespace edgepack {

// The arrays are a relation's. Each is null unless it is wanted.
struct EdgeValues {
  WeightValues stored_weights;
  u32 time_kind;
  u64* times;
  double* weights;

  EDGEPACK_HD explicit operator bool() const { return times || weights; }
};

// Where the relation has times and the picks are entries, its order must have hints, or only short rows.
struct DecodeValues : Decoding {
  using Shape = Map;

  Prefix<u32> kept;  // As for DecodePicks.
  DeviceCount first_edge;
  EdgeValues out;

  EDGEPACK_HD u32 rank_of(const NodeEdges& edges, Pick pick) const {
    return picks.place == Place::kEntry && graph.order ? graph.order.rank(edges.order_row(), pick.place) : pick.place;
  }

  EDGEPACK_HD Time time_of(const NodeEdges& edges, Pick pick, u32 rank) const {
    if (graph.times.source != TimeSource::kNeighbor) return Time::decode(edges.time_code(rank), out.time_kind);
    Latest own = graph.times.of_neighbors.time_of(graph.lists.neighbor(edges.row, entry_of(pick)));
    return own.exists ? Time::decode(own.code, out.time_kind) : Time::earliest(out.time_kind);
  }

  EDGEPACK_HD void write(u64 number, const NodeEdges& edges, Pick pick, u32 rank) const {
    u64 edge = u64{first_edge.get()} + (kept.within ? kept[number] : number);
    if (out.times) out.times[edge] = time_of(edges, pick, rank).bits;
    if (out.weights) out.weights[edge] = out.stored_weights.weight(edges, rank);
  }

  EDGEPACK_HD void operator()(u64 number) const {
    Pick pick = picks.items[number];
    if (pick.center == kNone) return;
    NodeEdges edges = edges_of(pick);
    write(number, edges, pick, rank_of(edges, pick));
  }
};
EDGEPACK_MIN_BLOCKS(DecodeValues, 4);
EDGEPACK_OPERATION(DecodeValues);

// Copies them into the result that Emit lays out. Padding is zero.
struct EmitValues {
  using Shape = Map;

  Emit emit;

  EDGEPACK_HD u64 size() const { return emit.padded ? emit.shape.edges : emit.edge_count.get(); }

  EDGEPACK_HD void operator()(u64 i) const {
    Emit::Writer<i64> writer(emit);
    bool is_real = i < writer.edges;
    if (emit.shape.has_times) writer.put<u64>(writer.at.times, i, is_real ? emit.edges.times[i] : 0);
    if (emit.shape.has_weights) writer.put<double>(writer.at.weights, i, is_real ? emit.edges.weights[i] : 0);
  }
};
EDGEPACK_OPERATION(EmitValues);

}  // namespace edgepack
