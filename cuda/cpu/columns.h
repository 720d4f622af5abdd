// Prepares and encodes the optional columns. Arrays have an item for each stored edge, in the order of `rows`.
#pragma once

#include "cpu/rows.h"
#include "table/column.h"

namespace edgepack::cpu {

// Sorts what pack_edges wrote for `inputs` edges into `sorted`, with each edge's input row in `ids`. Equal edges
// stay in input order. Returns how many edges there are.
u64 sort_with_ids(const u64* edges, u64 size, u64 inputs, u32 rows, u64* sorted, u64* ids, int threads);

// For each rank, its entry: by time, and then by input row.
void order_by_time(const Rows& rows, const u64* times, const u64* ids, u64* order);

// Makes integers of `size` finite weights, none negative, and writes their running sums. The largest keeps 31 bits,
// zero stays zero, nothing else becomes zero, and a factor common to all is removed.
void sum_weights(const double* weights, u64 size, u64* sums);

// sum_weights for each row, and the running counts of its zeros.
void sum_row_weights(const Rows& rows, const double* weights, u64* sums, u64* zeros);

// Each row's items of `values`, rearranged: out[i] = values[order[i]] within the row.
void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out);

class ColumnEncoder : public RowStream {
 public:
  // Chooses the coding and measures. The arguments must outlive the encoder.
  ColumnEncoder(const Rows& rows, const u64* values, u64 size);

  ColumnCoding coding;

  // The outputs must be zeroed.
  void write(Ascending::Group* groups, u64* differences, u64* bits) const;

 private:
  auto putter() const;

  const Rows& rows_;
  const u64* values_;
};

}  // namespace edgepack::cpu
