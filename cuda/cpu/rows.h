// A run: a range of rows with all their edges, sorted. Runs are encoded independently, each by one thread.
#pragma once

#include <algorithm>

#include "cpu/bit_sink.h"

namespace edgepack::cpu {

struct Rows {
  const u64* edges;  // Each is row << 32 | neighbour.
  u64 size;
  u32 first_row, count;

  // Calls body(index, first edge, degree) for each row.
  template <class Body>
  void visit(Body&& body) const {
    const u64* row = edges;
    for (u64 index = first_row; index < u64{first_row} + count; ++index) {
      const u64* next = std::find_if(row, edges + size, [=](u64 edge) { return edge >> 32 != index; });
      body(index, row - edges, next - row);
      row = next;
    }
  }

  // A row beats the largest so far if it holds two edges that far apart. That is rare, so the branch is predictable,
  // unlike the search for each row's end.
  u64 max_degree() const {
    u64 largest = 0;
    for (u64 i = 0; i + largest < size; ++i)
      while (i + largest < size && (edges[i] ^ edges[i + largest]) >> 32 == 0) ++largest;
    return largest;
  }

  // The size of the buffer that an encoder gets. No codec may take more than a word for an edge and three for a row.
  u64 most_words() const { return size + 3 * u64{count}; }

  // Calls put(sink, index, first edge, degree) to write each row, which must take at least one bit so that `starts`
  // ascends strictly. `starts` gets the bit at which each row begins. Returns the number of words written.
  template <class Put>
  u64 write(u64* starts, u64* bits, const Put& put) const {
    BitWriter sink(bits);
    visit([&](u32 index, u64 first, u64 degree) {
      *starts++ = sink.at;
      put(sink, index, first, degree);
    });
    sink.end_word();
    return sink.at / 64;
  }
};

}  // namespace edgepack::cpu
