// A run: a range of rows with all their edges, sorted. Runs are encoded independently, each by one thread.
#pragma once

#include <algorithm>

#include "cpu/bit_sink.h"

namespace edgepack::cpu {

struct Rows {
  const u64* edges;    // Each is row << 32 | neighbour.
  const u64* offsets;  // The first edge of each row that has any, and then the number of edges.
  u64 filled;          // The number of those rows.
  u32 first_row, count;
  bool sparse;  // Whether the rows that have no edge are left out.

  // Writes the `offsets` of `size` edges, and returns `filled`. cpu/encode.cpp defines it.
  static u64 find_offsets(const u64* edges, u64 size, u64* offsets);

  u64 size() const { return offsets[filled]; }
  u64 stored_rows() const { return sparse ? filled : count; }

  // Calls body(index, first edge, degree) for each row that has an edge.
  template <class Body>
  void visit(Body&& body) const {
    for (u64 i = 0; i < filled; ++i) body(edges[offsets[i]] >> 32, offsets[i], offsets[i + 1] - offsets[i]);
  }

  // The size of the buffer that an encoder gets. No codec may take more than two words for an edge and three for a row.
  u64 most_words() const { return 2 * size() + 3 * stored_rows(); }

  // Calls put(sink, index, first edge, degree) to write each stored row, and sets `starts` to the bit at which each
  // begins. Returns the number of words. Without `bits`, those are only counted.
  template <class Put>
  u64 write(u64* starts, u64* bits, const Put& put) const {
    return bits ? write_to(BitWriter(bits), starts, put) : write_to(BitCounter{}, starts, put);
  }

 private:
  template <class Sink, class Put>
  u64 write_to(Sink sink, u64* starts, const Put& put) const {
    u64 next = first_row;
    for (u64 i = 0, stored = stored_rows(); stored; --stored, ++next) {
      u64 first = offsets[i], degree = 0, start = *starts++ = sink.at;
      if (i < filled && (sparse || edges[first] >> 32 == next))
        next = edges[first] >> 32, degree = offsets[++i] - first;
      put(sink, next, first, degree);
      if (sink.at == start) sink.put(0, 1);  // The starts must ascend strictly.
    }
    sink.end_word();
    return sink.at / 64;
  }
};

}  // namespace edgepack::cpu
