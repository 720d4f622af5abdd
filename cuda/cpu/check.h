// Checks an untrusted image for all that the operations take on trust; docs/format.md lists it.
//
// Each call takes a range, so that threads can share the work, and throws std::invalid_argument at the first fault.
// The caller has checked what a header alone shows: that each coding is in range, that there is a group for every 64
// numbers, and that each stream has room for its padding.
#pragma once

#include "cpu/codec.h"

namespace edgepack::cpu {

struct ColumnSections {
  AscendingSections starts;
  Section bits;  // Its size is 0 if there is no such column.
  ColumnCodec codec;
};

struct RelationSections {
  AscendingSections starts;
  Section bits, far_bits;  // These are the same section, once for each of two windows.
  ListCodec codec;
  ColumnSections weights, zeros, times, order, edge_ids;
  u64 targets, inputs;  // Neighbours and edge ids are below these.
};

struct Degrees {
  u64 sum, largest;
  u64 histogram[33];  // How many degrees have each number of bits.
};

// Checks that groups [begin, end) ascend strictly, and that no number passes `highest`.
void check_ascending(const AscendingSections& numbers, u64 begin, u64 end, u64 highest);

// Checks the rows of groups [begin, end), in the lists and in every column.
Degrees check_rows(const RelationSections& relation, u64 begin, u64 end);

// The first of `count` names that starts inside a UTF-8 character or does not follow the one before; else `count`.
// The offsets ascend, and lie within `text`.
u64 first_misplaced_name(const i64* offsets, u64 count, const unsigned char* text) noexcept;

}  // namespace edgepack::cpu
