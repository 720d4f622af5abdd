// Encodes ascending numbers; and lists and columns, with whichever codecs are listed.
#pragma once

#include <memory>

#include "cpu/codec.h"

namespace edgepack::cpu {

// The words of differences that `keys`, strictly ascending, need, padding included.
u64 measure_keys(const u64* keys, u64 size);
// Returns the words of differences written, which are at most `size`. The padding is left to the caller.
u64 encode_keys(const u64* keys, u64 size, Ascending::Group* groups, u64* differences);

// Every codec of a kind, in the order of the list, with the largest value of each parameter.
std::vector<Coding> list_codecs();
std::vector<Coding> column_codecs();

// These show each run to every codec's statistics, from any thread. candidates() then has a coding from each codec
// that can store the rows, in the order of the list.

class ListCandidates {
 public:
  ListCandidates();
  void add(const Rows& rows);
  std::vector<Coding> candidates(u32 targets) const;

 private:
  std::vector<std::unique_ptr<ListStatistics>> statistics_;
};

class ColumnCandidates {
 public:
  ColumnCandidates();
  void add(const Rows& rows, const u64* values);
  std::vector<Coding> candidates() const;

 private:
  std::vector<std::unique_ptr<ColumnStatistics>> statistics_;
};

// `starts` gets the bit at which each row begins. Both return the number of words written to `bits`.
u64 encode_lists(const Coding& coding, const Rows& rows, u64* starts, u64* bits);
u64 encode_column(const Coding& coding, const Rows& rows, const u64* values, u64* starts, u64* bits);

// Upper bounds for any graph with at least one node. A column's numbers have at most `width` bits.
double most_list_bits(double nodes, double edges);
double most_column_bits(double nodes, double edges, u32 width);

}  // namespace edgepack::cpu
