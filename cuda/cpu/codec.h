// The host's half of a codec. Its header declares these members, and its file in cpu/codecs/ defines them:
//
//   new_statistics()    an object that is shown all the rows, and then proposes parameters for the codec
//   encode(rows, ...)   writes a run of rows, through Rows::write
//   can_encode(rows, ...)
//                       whether these parameters, which were proposed for other rows, can store those too
//   check(lists)        only for lists, since a column's is in its header: refuses, through require(), any row on which
//                       the header's methods could give a neighbour that is no node, read out of bounds or run for ever
//   most_bits(...)      only for the first codec of its kind: an upper bound on the bits of all the rows, from the
//                       numbers of nodes and edges alone
#pragma once

#include <vector>

#include "cpu/check_ascending.h"
#include "cpu/coding.h"
#include "cpu/rows.h"

namespace edgepack::cpu {

// In both, add() is called once for each run, in any order and from several threads at once. The proposals must not
// depend on that order, or a table's bytes would. A codec that cannot store the rows proposes nothing.

struct ListShape {
  u32 targets;     // Every neighbour is below this.
  u64 empty_rows;  // How many rows without an edge will be stored.
  bool sparse;     // In a sparse relation, a row must not be coded from its node's index, which check() is not told.
};

class ListStatistics {
 public:
  virtual ~ListStatistics() = default;
  virtual void add(const Rows& rows) = 0;
  virtual std::vector<Coding> propose(const ListShape& shape) const = 0;
};

class ColumnStatistics {
 public:
  virtual ~ColumnStatistics() = default;
  virtual void add(const Rows& rows, const u64* values) = 0;
  // If the column will be `searched`, count_to() must work with every coding.
  virtual std::vector<Coding> propose(bool searched) const = 0;
};

// A group of rows whose row index has been checked, for a list codec to check in turn. A codec gets them all at once
// because a call for each row would cost as much as checking a short one.
class UncheckedLists {
 public:
  Window bits;
  Window far_bits;    // A second window on the same bits, so that reading two places by turns moves neither back.
  const u64 targets;  // Every neighbour must be below this.
  const bool sparse;  // If so, each_row gives a row's number in place of its node's index.

  UncheckedLists(const AscendingSections& starts, const Section& bits, const Section& far_bits, u64 targets,
                 bool sparse)
      : bits(bits), far_bits(far_bits), targets(targets), sparse(sparse), starts_(starts) {}

  // Calls check(index, start, end) for each row, which must lie within bits [start, end). It returns the degree.
  template <class Check>
  void each_row(const Check& shared) {
    at_best_speed([&] {
      starts_.read_row_starts(group_, bits);
      // The compiler knows that no store changes these copies, and keeps them in registers.
      const Check check = shared;
      const u32 first = group_ * Ascending::kGroup, size = starts_.size;
      u32* const degrees = degrees_;
      for (u32 j = 0; j < size; ++j) degrees[j] = check(first + j, starts_.numbers[j], starts_.numbers[j + 1]);
    });
  }

  // Has `codec` check a group, and writes the rows' degrees. Returns how many rows there are.
  u32 check_group(const ListCodec& codec, u64 group, u32* degrees) {
    group_ = group, degrees_ = degrees;
    codec.visit([&](const auto& codec) { codec.check(*this); });
    return starts_.size;
  }

 private:
  AscendingCheck starts_;
  u64 group_ = 0;
  u32* degrees_ = nullptr;
};

}  // namespace edgepack::cpu
