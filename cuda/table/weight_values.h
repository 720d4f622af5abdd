// What turns a row's integer weights back into the weights that were given. Sampling needs none of it.
#pragma once

#include "table/graph.h"

namespace edgepack {

// A row's scale is an odd factor and a power of two, coded as factor / 2 << kExponentBits | exponent - kLeastExponent.
constexpr int kLeastExponent = -2048, kExponentBits = 12;

constexpr int kDoubleBias = 1023, kDoubleFractionBits = 52;

EDGEPACK_HD int exponent_of(double positive) {
  return static_cast<int>(bit_cast<u64>(positive) >> kDoubleFractionBits) - kDoubleBias;
}

EDGEPACK_HD double power_of_two(int exponent) {
  return bit_cast<double>(static_cast<u64>(exponent + kDoubleBias) << kDoubleFractionBits);
}

// One double may not hold the whole power.
EDGEPACK_HD double times_power_of_two(double value, int exponent) {
  return product(product(value, power_of_two(exponent / 2)), power_of_two(exponent - exponent / 2));
}

struct WeightValues {
  Packed scales;        // By row number.
  Column codes;         // By rank: each weight's level, where its integer does not show it.
  const double* table;  // The ascending levels, and then the weight that each stands for.
  u32 distinct;         // The number of levels, or 0 if there is no table.

  EDGEPACK_HD double weight(const NodeEdges& edges, u32 rank) const {
    if (codes) return of_level(static_cast<double>(codes.get(edges.row_of(codes), rank)));
    const Column& sums = edges.graph.weights;
    ColumnRow row = edges.row_of(sums);
    return of_level(scaled(sums.get(row, rank) - sums.sum(row, rank), scales[edges.number]));
  }

  // Calls visit(weight) for `count` edges in order, from that of rank `first` on.
  template <class Visit>
  EDGEPACK_HD void each(const NodeEdges& edges, u32 first, u32 count, Visit visit) const {
    if (codes) {
      auto of_code = [&](u64 code) { visit(of_level(static_cast<double>(code))); };
      return codes.cursor(edges.row_of(codes), first).take(count, of_code);
    }
    const Column& sums = edges.graph.weights;
    ColumnRow row = edges.row_of(sums);
    u64 scale = scales[edges.number], before = sums.sum(row, first);
    sums.cursor(row, first).take(count, [&](u64 after) {
      visit(of_level(scaled(after - before, scale))), before = after;
    });
  }

  EDGEPACK_HD double of_level(double level) const {
    if (!distinct) return level;
    return table[distinct + partition_point(0u, distinct - 1, [&](u32 i) { return table[i] < level; })];
  }

  // The product is exact.
  static EDGEPACK_HD double scaled(u64 integer, u64 scale) {
    int exponent = static_cast<int>(scale & low_mask(kExponentBits)) + kLeastExponent;
    return times_power_of_two(static_cast<double>(integer * (2 * (scale >> kExponentBits) + 1)), exponent);
  }
};

}  // namespace edgepack
