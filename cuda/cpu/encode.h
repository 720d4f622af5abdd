// Encodes sequences of numbers; and lists and columns, with whichever codecs are listed.
#pragma once

#include <memory>

#include "cpu/codec.h"

namespace edgepack::cpu {

// These take the numbers of a Packed, or with `ascending` of an Ascending. The first returns the words of differences
// that they need, padding included. The second returns the words that it wrote, which are at most `size`, and leaves
// the padding to the caller.
u64 measure_sequence(const u64* numbers, u64 size, bool ascending);
u64 encode_sequence(const u64* numbers, u64 size, bool ascending, Packed::Group* groups, u64* differences);

// Reads the first `size` numbers of either.
void decode_sequence(Packed sequence, u32 size, bool ascending, u64* numbers);

// Writes `size` fields of one width, and returns the number of words.
u64 encode_fields(const u64* fields, u64 size, u32 width, u64* bits);

// Every codec of a kind, in the order of the list, with the smallest or the largest value of each parameter.
std::vector<Coding> list_codecs(bool largest);
std::vector<Coding> column_codecs(bool largest);
std::vector<Coding> order_codecs(bool largest);

// These show each run to every codec's statistics, from any thread. candidates() then has the codings that the codecs
// propose, in the order of the list.

class ListCandidates {
 public:
  ListCandidates();
  void add(const Rows& rows);
  std::vector<Coding> candidates(const ListShape& shape) const;

 private:
  std::vector<std::unique_ptr<ListStatistics>> statistics_;
};

class ColumnCandidates {
 public:
  ColumnCandidates();
  void add(const Rows& rows, const u64* values);
  std::vector<Coding> candidates(bool searched) const;

 private:
  std::vector<std::unique_ptr<ColumnStatistics>> statistics_;
};

// Whether a coding that was chosen for other rows can store these. That of an order can store any.
bool can_encode_lists(const Coding& coding, const Rows& rows);
bool can_encode_column(const Coding& coding, const Rows& rows, const u64* values);

// `starts` gets the bit at which each row begins. They return the number of words, which go to `bits` unless it is
// null.
u64 encode_lists(const Coding& coding, const Rows& rows, u64* starts, u64* bits);
u64 encode_column(const Coding& coding, const Rows& rows, const u64* values, u64* starts, u64* bits);
u64 encode_order(const Coding& coding, const Rows& rows, const u64* entries, u64* starts, u64* bits);

// Upper bounds for any graph with at least one node. A column's numbers have at most `width` bits.
double most_list_bits(double nodes, double edges);
double most_column_bits(double nodes, double edges, u32 width);

}  // namespace edgepack::cpu
