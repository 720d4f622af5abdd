// Encodes keys and lists.
#pragma once

#include "cpu/rows.h"
#include "table/lists.h"

namespace edgepack::cpu {

// The words of differences that `keys`, strictly ascending, need, padding included.
u64 measure_keys(const u64* keys, u64 size);
// The outputs must be zeroed.
void encode_keys(const u64* keys, u64 size, Ascending::Group* groups, u64* differences);

class ListEncoder : public RowStream {
 public:
  // Chooses the coding and measures. Neighbours are below `targets`. `rows` must outlive the encoder.
  ListEncoder(const Rows& rows, u32 targets);

  ListCoding coding;
  u64 max_degree = 0;  // The caller must not `write` if this passes 32 bits.

  // The outputs must be zeroed.
  void write(Ascending::Group* groups, u64* differences, u64* bits) const;

 private:
  void choose_coding(u32 targets);
  auto putter() const;

  const Rows& rows_;
};

}  // namespace edgepack::cpu
