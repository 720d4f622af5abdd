// The view of one relation that operations take by value. A GraphTable has one, and a TypedGraph several.
#pragma once

#include "table/edge_ids.h"
#include "table/edge_times.h"
#include "table/keys.h"
#include "table/lists.h"
#include "table/time_order.h"

namespace edgepack {

// An edge's *entry* is its place in its sorted list. Its *rank* is its place in time order, which is the same
// unless the relation has times. Weights are kept by rank, so that the edges up to any time are a prefix of them.
struct Graph {
  Keys keys;     // The keys of the rows.
  Keys targets;  // The keys of their neighbours.
  Lists lists;
  Column weights;  // By rank: running sums of the integer weights, which compare only within a row.
  Column zeros;    // By rank: running counts of the zero weights. It is absent if there are none.
  TimeOrder order;
  EdgeTimes times;
  EdgeIds ids;

  EDGEPACK_HD InputTimes input_times() const { return {times.column, ids.largest + 1}; }
};

// Which of the two a place counts.
enum class Place : u32 { kEntry, kRank };

// The edges of a node that has any. This hides how the columns are laid out.
struct NodeEdges {
  const Graph& graph;
  u32 index, number;
  Row row;

  EDGEPACK_HD NodeEdges(const Graph& graph, u32 index, Row row)
      : graph(graph), index(index), number(graph.lists.rows.find(index)), row(row) {}

  EDGEPACK_HD ColumnRow row_of(const Column& column) const { return column.row(number, row.degree); }
  EDGEPACK_HD ColumnRow order_row() const { return graph.order.row(number, row.degree); }

  EDGEPACK_HD u32 entry(Place kind, u32 place) const {
    return kind == Place::kRank && graph.order ? graph.order.entry(order_row(), place) : place;
  }

  // The id of the edge at `place`, which is at `entry` and leads to `neighbor`.
  EDGEPACK_HD u64 id(Place kind, u32 place, u32 entry, u32 neighbor) const {
    const EdgeIds& ids = graph.ids;
    u32 i = !ids.by_rank ? entry : kind == Place::kRank ? place : graph.order.rank(order_row(), entry);
    return ids.id(ids.column ? ids.column.get(row_of(ids.column), i) : i, number, index, neighbor);
  }

  // The time of an edge that has one of its own.
  EDGEPACK_HD u64 time_code(u32 rank) const {
    const Column& times = graph.times.column;
    if (graph.times.source == TimeSource::kColumn) return times.get(row_of(times), rank);
    return graph.input_times()[graph.ids.column.get(row_of(graph.ids.column), rank)];
  }

  // How many of the edges are not later than `latest`.
  EDGEPACK_HD u32 count_until(Latest latest) const {
    const EdgeTimes& times = graph.times;
    if (times.source == TimeSource::kNeighbor) {
      ColumnRow order = order_row();
      return partition_point(0u, row.degree, [&](u32 rank) {
        return times.of_neighbors.allows(graph.lists.neighbor(row, graph.order.entry(order, rank)), latest);
      });
    }
    if (!latest.exists) return 0;
    if (times.source == TimeSource::kColumn)
      return times.column.count_to(row_of(times.column), row.degree, latest.code);

    const Column& ids = graph.ids.column;
    ColumnRow own = row_of(ids);
    u64 inputs = graph.input_times().count_to(latest.code);
    u32 count = inputs ? ids.count_to(own, row.degree, inputs - 1) : 0;
    return times.in_order ? count : count_near(count, own, latest.code);
  }

  // The same where the input is out of order, so that its ids give only a guess. `ids` is this node's row of them.
  EDGEPACK_HD u32 count_near(u32 guess, ColumnRow ids, u64 code) const {
    auto is_early = [&](u32 rank) { return graph.input_times()[graph.ids.column.get(ids, rank)] <= code; };
    return partition_point_near(guess, row.degree, is_early);
  }
};

}  // namespace edgepack
