// Computes the numbers that the columns store. Each array has an item for each edge, in the order of `rows`.
#pragma once

#include "cpu/rows.h"

namespace edgepack::cpu {

// Writes each row's places in the order of their times. Equal times keep the order of the input, which `ids` gives.
void order_by_time(const Rows& rows, const u64* times, const u64* ids, u64* order);

// Makes integers of `size` finite weights, none negative, and writes their running sums. The largest keeps 31 bits,
// zero stays zero, nothing else becomes zero, and a factor common to all is removed.
void sum_weights(const double* weights, u64 size, u64* sums);

// Calls sum_weights for each row, and writes the running counts of its zero weights.
void sum_row_weights(const Rows& rows, const double* weights, u64* sums, u64* zeros);

// Rearranges each row's items, so that out[i] = values[order[i]] within the row.
void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out);

}  // namespace edgepack::cpu
