// What turns a row's integer weights back into the weights that were given. Sampling needs none of it.
#pragma once

#include "table/graph.h"

namespace edgepack {

// A row's scale is an odd factor and a power of two, coded as factor / 2 << kExponentBits | exponent - kLeastExponent.
constexpr int kLeastExponent = -2048, kExponentBits = 12;

struct WeightValues {
  Packed scales;        // By row number.
  Column codes;         // By rank: each weight's level, where its integer does not show it.
  const double* table;  // The ascending levels, and then the weight that each stands for.
  u32 distinct;         // The number of levels, or 0 if there is no table.

  EDGEPACK_HD double weight(const NodeEdges& edges, u32 rank) const {
    double level = codes ? static_cast<double>(codes.get(edges.row_of(codes), rank)) : scaled(edges, rank);
    if (!distinct) return level;
    return table[distinct + partition_point(0u, distinct - 1, [&](u32 i) { return table[i] < level; })];
  }

  EDGEPACK_HD double scaled(const NodeEdges& edges, u32 rank) const {
    const Column& sums = edges.graph.weights;
    ColumnRow row = edges.row_of(sums);
    u64 scale = scales[edges.number];
    u64 whole = (sums.get(row, rank) - sums.sum(row, rank)) * (2 * (scale >> kExponentBits) + 1);
    int exponent = static_cast<int>(scale & low_mask(kExponentBits)) + kLeastExponent;
    // One double may not hold the whole power. Both products are exact.
    return static_cast<double>(whole) * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
  }

  static EDGEPACK_HD double power_of_two(int exponent) {
    constexpr int kBias = 1023, kFractionBits = 52;
    return bit_cast<double>(static_cast<u64>(exponent + kBias) << kFractionBits);
  }
};

}  // namespace edgepack
