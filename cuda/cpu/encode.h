// Encodes the sections of a graph table. The bytes do not depend on the number of threads.
#pragma once

#include <vector>

#include "table/lists.h"

namespace edgepack::cpu {

// The words of differences that `keys`, strictly ascending, need, padding included.
u64 measure_keys(const u64* keys, u64 size);
// The outputs must be zeroed.
void encode_keys(const u64* keys, u64 size, Ascending::Group* groups, u64* differences);

class ListEncoder {
 public:
  // Chooses the coding and measures. `edges` are row << 32 | neighbour, sorted, and must outlive the encoder.
  ListEncoder(const u64* edges, u64 size, u32 nodes, int threads);

  ListCoding coding;
  u64 max_degree = 0;                // The caller must not `write` if this passes 32 bits.
  u64 difference_words, list_words;  // Padding included.

  // The outputs must be zeroed.
  void write(Ascending::Group* groups, u64* differences, u64* bits) const;

 private:
  // Rows are encoded in independent parts, each starting on a word.
  static constexpr u64 kPart = 64 * Ascending::kGroup;
  struct Part {
    u64 edge, difference_word, list_word;
  };

  void choose_coding();
  void measure();
  template <class Body>
  void for_rows(u64 begin, u64 end, Body&& body) const;
  template <class Sink>
  void put_part(u64 begin, u64 end, Ascending::Group* groups, Sink& differences, Sink& bits) const;

  const u64* edges_;
  u32 nodes_;
  int threads_;
  std::vector<Part> parts_;  // And one past the last.
};

}  // namespace edgepack::cpu
