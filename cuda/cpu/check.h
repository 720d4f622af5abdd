// Checks an untrusted image for all that the operations take on trust; docs/format.md lists it.
//
// Each call takes a range, so that threads can share the work, and throws std::invalid_argument at the first fault.
// The caller has checked what a header alone shows: that each coding is in range, that there is a group for every 64
// numbers, and that each stream has room for its padding.
#pragma once

#include "cpu/codec.h"

namespace edgepack::cpu {

struct StreamSections {
  AscendingSections starts;
  Section bits, far_bits;  // These are the same section, once for each of two windows. Its end is 0 if there is none.
};

struct ColumnSections {
  StreamSections stream;
  ColumnCodec codec;
};

struct RelationSections {
  StreamSections lists, order;
  ListCodec list_codec;
  OrderCodec order_codec;
  ColumnSections weights, zeros, weight_codes, times, edge_ids;
  u64 targets;  // Neighbours are below this.
  u64 inputs;   // So are the numbers in `edge_ids`, unless they are anchored.
  bool anchored, sparse;
};

struct Degrees {
  u64 sum, largest;
  u64 histogram[33];  // How many degrees have each number of bits.
};

// Checks that groups [begin, end) ascend strictly, and that no number passes `highest`.
void check_ascending(const AscendingSections& numbers, u64 begin, u64 end, u64 highest);

// Checks the rows of groups [begin, end), in the lists and in every column.
Degrees check_rows(const RelationSections& relation, u64 begin, u64 end);

// Checks the rows of groups [begin, end) of a column that holds one sequence of `size` numbers, kBlock to a row.
void check_sequence_rows(const ColumnSections& column, u64 size, u64 begin, u64 end);

// The first of `count` names that starts inside a UTF-8 character or does not follow the one before; else `count`.
// The offsets ascend, and lie within `text`.
u64 first_misplaced_name(const i64* offsets, u64 count, const unsigned char* text) noexcept;

}  // namespace edgepack::cpu
