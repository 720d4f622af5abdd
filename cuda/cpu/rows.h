// What the encoders of lists and of columns share: a row index over a stream of bits, measured and then written.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/bit_sink.h"
#include "cpu/threads.h"

namespace edgepack::cpu {

// Sorted words of row << 32 | neighbour, which must outlive this, cut into parts that threads work on.
class Rows {
 public:
  static constexpr u64 kPart = 64 * Ascending::kGroup;

  Rows(const u64* edges, u64 size, u32 count, int threads) : edges(edges), count(count), threads(threads) {
    for (u64 row = 0; row < count; row += kPart) firsts_.push_back(std::lower_bound(edges, edges + size, row << 32));
    end_ = edges + size;
  }

  // body(index, first edge, degree) for the rows in [begin, end), where `begin` starts a part.
  template <class Body>
  void visit(u64 begin, u64 end, Body&& body) const {
    const u64* row = firsts_[begin / kPart];
    for (u64 index = begin; index < end; ++index) {
      const u64* next = std::find_if(row, end_, [=](u64 edge) { return edge >> 32 != index; });
      body(index, row - edges, next - row);
      row = next;
    }
  }

  template <class Body>
  void visit_all(const Body& body) const {
    for_ranges(threads, count, kPart, [&](u64 begin, u64 end) { visit(begin, end, body); });
  }

  const u64* edges;
  u32 count;
  int threads;

 private:
  std::vector<const u64*> firsts_;
  const u64* end_;
};

// `put(sink, index, first edge, degree)` writes a row, of at least one bit. Each part starts on a word, so the
// bytes do not depend on the number of threads.
class RowStream {
 public:
  u64 difference_words, stream_words;  // Padding included.

 protected:
  template <class Put>
  void measure(const Rows& rows, const Put& put) {
    parts_.resize((rows.count + Rows::kPart - 1) / Rows::kPart + 1);
    for_ranges(rows.threads, rows.count, Rows::kPart, [&](u64 begin, u64 end) {
      BitCounter differences, bits;
      put_part(rows, put, begin, end, nullptr, differences, bits);
      parts_[begin / Rows::kPart + 1] = {differences.at / 64, bits.at / 64};
    });
    for (u64 p = 1; p < parts_.size(); ++p) {
      parts_[p].difference_word += parts_[p - 1].difference_word;
      parts_[p].stream_word += parts_[p - 1].stream_word;
    }
    difference_words = parts_.back().difference_word + kPaddingWords;
    stream_words = parts_.back().stream_word + kPaddingWords;
  }

  template <class Put>
  void fill(const Rows& rows, const Put& put, Ascending::Group* groups, u64* differences, u64* bits) const {
    for_ranges(rows.threads, rows.count, Rows::kPart, [&](u64 begin, u64 end) {
      const Part& part = parts_[begin / Rows::kPart];
      BitWriter difference_writer(differences, part.difference_word), bit_writer(bits, part.stream_word);
      put_part(rows, put, begin, end, groups, difference_writer, bit_writer);
    });
  }

 private:
  struct Part {
    u64 difference_word, stream_word;
  };

  template <class Put, class Sink>
  static void put_part(const Rows& rows, const Put& put, u64 begin, u64 end, Ascending::Group* groups,
                       Sink& differences, Sink& bits) {
    u64 starts[Ascending::kGroup];
    rows.visit(begin, end, [&](u64 index, u64 first, u64 degree) {
      u32 j = index % Ascending::kGroup;
      starts[j] = bits.at;
      put(bits, index, first, degree);
      if (j + 1 < Ascending::kGroup && index + 1 < end) return;
      auto group = put_group(differences, starts, j + 1);
      if (groups) groups[index / Ascending::kGroup] = group;
    });
    bits.end_word();
  }

  std::vector<Part> parts_;  // And one past the last.
};

}  // namespace edgepack::cpu
