// Prepares and encodes the optional columns. Arrays have an item for each stored edge, in the order of `rows`.
#pragma once

#include <mutex>

#include "cpu/rows.h"
#include "table/column.h"

namespace edgepack::cpu {

// For each rank, its entry: by time, and then by input row.
void order_by_time(const Rows& rows, const u64* times, const u64* ids, u64* order);

// Makes integers of `size` finite weights, none negative, and writes their running sums. The largest keeps 31 bits,
// zero stays zero, nothing else becomes zero, and a factor common to all is removed.
void sum_weights(const double* weights, u64 size, u64* sums);

// sum_weights for each row, and the running counts of its zeros.
void sum_row_weights(const Rows& rows, const double* weights, u64* sums, u64* zeros);

// Each row's items of `values`, rearranged: out[i] = values[order[i]] within the row.
void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out);

// Chooses a column's coding from all its slabs, which any threads may add in any order.
class ColumnSurvey {
 public:
  void add(const Rows& rows, const u64* values);
  ColumnCoding coding() const;

 private:
  std::mutex mutex_;
  bool empty_ = true;
  u64 floor_ = 0, step_ = 0, largest_base_ = 0;
};

// As Rows::write.
u64 write_column(const Rows& rows, const u64* values, ColumnCoding coding, u64* starts, u64* bits);

}  // namespace edgepack::cpu
