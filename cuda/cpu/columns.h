// Computes the numbers that the columns store. Each array has an item for each edge, in the order of `rows`.
#pragma once

#include "cpu/rows.h"

namespace edgepack::cpu {

// Writes each row's places in the order of their times. Equal times keep the order of the input, which `ids` gives.
// `hints` may be null, and affects only the speed. It has each edge's rank before an update, or kNone.
void order_by_time(const Rows& rows, const u64* times, const u64* ids, const u32* hints, u64* order);

// With this precision the largest weight keeps 31 bits, or more if that makes whole numbers exact.
constexpr u32 kDefaultPrecision = 0;

// Makes integers of `size` finite weights, none negative, and writes their running sums. The largest keeps `precision`
// bits, zero stays zero, and nothing else becomes zero. Returns the code of what an integer must be multiplied by to
// give its weight, which docs/format.md calls the scale.
u64 sum_weights(const double* weights, u64 size, u32 precision, u64* sums);

// Calls sum_weights for each row that has an edge, and writes its scale and the running counts of its zero weights.
void sum_row_weights(const Rows& rows, const double* weights, u32 precision, u64* sums, u64* zeros, u64* scales);

// Rearranges each row's items, so that out[i] = values[order[i]] within the row.
void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out);

// Whether each number is one more than the last of its row.
bool is_consecutive(const Rows& rows, const u64* values);

}  // namespace edgepack::cpu
