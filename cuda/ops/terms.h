// A window of rows as the terms of sums over their lists, and the totals by which those terms are normalised.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "ops/status.h"
#include "table/weight_values.h"

namespace edgepack {

struct Term {
  u32 neighbor;
  double weight;
};

// A row's terms come in the order in which it stores them: by rank if they are weighted, and otherwise by entry.
struct Terms {
  Graph graph;
  WeightValues weights;
  bool weighted;
  u32 first, count;  // The indices of the window's rows. An *item* is a place in the window.

  // CountTerms writes these.
  Row* rows;
  Prefix<u64> offsets;
  Status* status;

  EDGEPACK_HD u64 items() const { return count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
  EDGEPACK_HD NodeEdges edges_of(u32 item) const { return {graph, first + item, rows[item]}; }

  EDGEPACK_HD Term term(u32 item, u32 place) const {
    if (!weighted) return {graph.lists.neighbor(rows[item], place), 1};
    NodeEdges edges = edges_of(item);
    return {graph.lists.neighbor(edges.row, edges.entry(Place::kRank, place)), weights.weight(edges, place)};
  }
};

// Decodes the rows' headers, and counts their pieces of `piece_size` terms, apart from the first `skipped` of each row.
struct CountTerms {
  using Shape = Scan;

  Terms terms;
  u32 piece_size, skipped;

  EDGEPACK_HD u64 size() const { return terms.count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return terms.offsets; }

  EDGEPACK_HD u64 operator()(u64 item) const {
    u32 degree = (terms.rows[item] = terms.graph.lists.row(terms.first + item)).degree;
    return degree ? (degree - 1) / piece_size + 1 - skipped : 0;
  }

  EDGEPACK_HD void finish(u64 total) const { terms.status->total = total; }
};
EDGEPACK_OPERATION(CountTerms);

// It is 0 for a total of 0, all of whose terms have no weight.
EDGEPACK_HD double inverse_root(double total) { return total > 0 ? quotient(1.0, square_root(total)) : 0; }

// For each node, the sum of the weights of the terms that name it.
//
// Sums of floats would depend on the order of threads. So a first pass finds each node's largest weight, and a second
// adds whole numbers: the weights in units of 2^(1 - 2 kBits) of that, in two parts. Every word starts as all ones.
struct NeighborTotals {
  static constexpr int kBits = 28;

  u64* largest;  // The complement of its bits. Without weights, this and `low` are null, and `high` counts the terms.
  u64 *high, *low;

  // The power of two that takes a node's weights below 2^kBits.
  EDGEPACK_HD int shift(u32 node) const { return kBits - 1 - exponent_of(bit_cast<double>(~largest[node])); }

  EDGEPACK_HD void add(Term term) const {
    if (!largest) return atomic_add(high + term.neighbor, u64{1});
    double scaled = times_power_of_two(term.weight, shift(term.neighbor));
    u64 whole = static_cast<u64>(scaled);
    atomic_add(high + term.neighbor, whole);
    atomic_add(low + term.neighbor,
               static_cast<u64>(product(sum(scaled, -static_cast<double>(whole)), power_of_two(kBits))));
  }

  EDGEPACK_HD double total(u32 node) const {
    double whole = static_cast<double>(high[node] + 1);
    if (!largest) return whole;
    return times_power_of_two(sum(whole, product(static_cast<double>(low[node] + 1), power_of_two(-kBits))),
                              -shift(node));
  }
};

// CountTerms must have counted single terms.
struct AddToNeighbors {
  using Shape = Spread;

  Terms terms;
  NeighborTotals totals;
  bool finds_largest;

  EDGEPACK_HD u64 size() const { return terms.status->total; }
  EDGEPACK_HD u64 items() const { return terms.count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return terms.offsets; }

  EDGEPACK_HD void take(Term term) const {
    finds_largest ? atomic_min(totals.largest + term.neighbor, ~bit_cast<u64>(term.weight)) : totals.add(term);
  }

  EDGEPACK_HD void operator()(u32 item, u32 place, u64) const { take(terms.term(item, place)); }
};
EDGEPACK_OPERATION(AddToNeighbors);

// Replaces each word of `totals.high` by the bits of the inverse root of its node's total.
struct InvertTotals {
  using Shape = Map;

  NeighborTotals totals;
  u32 count;

  EDGEPACK_HD u64 size() const { return count; }
  EDGEPACK_HD void operator()(u64 node) const { totals.high[node] = bit_cast<u64>(inverse_root(totals.total(node))); }
};
EDGEPACK_OPERATION(InvertTotals);

}  // namespace edgepack
