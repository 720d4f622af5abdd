// A slab: a range of rows with all their edges. Slabs are encoded independently, each by one thread.
#pragma once

#include <algorithm>

#include "cpu/bit_sink.h"

namespace edgepack::cpu {

struct Rows {
  const u64* edges;  // Sorted words of row << 32 | neighbour.
  u64 size;
  u32 first_row, count;

  // body(index, first edge, degree) for each row.
  template <class Body>
  void visit(Body&& body) const {
    const u64* row = edges;
    for (u64 index = first_row; index < u64{first_row} + count; ++index) {
      const u64* next = std::find_if(row, edges + size, [=](u64 edge) { return edge >> 32 != index; });
      body(index, row - edges, next - row);
      row = next;
    }
  }

  // No list or column takes more than a word for an edge and three for a row.
  u64 most_words() const { return size + 3 * u64{count}; }

  // put(sink, index, first edge, degree) writes a row, of at least one bit, and `starts` gets the bit at which each
  // begins. Returns the number of words written.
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
