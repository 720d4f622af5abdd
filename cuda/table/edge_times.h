// The time of each edge, as a code that orders as the times do; see ops/times.h.
#pragma once

#include "table/column.h"

namespace edgepack {

enum class TimeSource : u32 {
  kNothing,
  kColumn,    // A column has each row's times, by rank.
  kInput,     // One sequence has the times of the whole input, by edge id. The ids are then by rank.
  kNeighbor,  // An edge has the time of its neighbour.
};

// The latest time that an edge may have.
struct Latest {
  u64 code;
  bool exists;  // It is false if the limit lies before all that a code can stand for.
};

// The times of a log that is in order of time, or nearly so. They are cut into rows of kBlock.
struct InputTimes {
  const Column& column;
  u64 size;

  EDGEPACK_HD u32 length(u32 number) const { return lesser<u64>(size - u64{number} * kBlock, kBlock); }
  EDGEPACK_HD ColumnRow row(u32 number) const { return column.row(number, length(number)); }
  EDGEPACK_HD u64 operator[](u64 id) const { return column.get(row(id / kBlock), id % kBlock); }

  // How many edges are not later than `code`. Unless the log is in order, that is only a guess.
  EDGEPACK_HD u64 count_to(u64 code) const {
    u32 rows = (size + kBlock - 1) / kBlock;
    u32 last = partition_point(1u, rows, [&](u32 number) { return column.get(row(number), 0) <= code; }) - 1;
    return u64{last} * kBlock + column.count_to(row(last), length(last), code);
  }
};

// The times of the nodes of one type.
struct NodeTimes {
  Packed stored;
  u64 floor, step;  // A code is floor + step * (what is stored - gaps).
  u32 gaps;         // Whether some nodes have no time. Those store 0.

  // It does not exist for a node without a time.
  EDGEPACK_HD Latest time_of(u32 index) const {
    u64 number = stored[index];
    return {floor + step * (number - gaps), number >= gaps};
  }

  EDGEPACK_HD bool allows(u32 index, Latest latest) const {
    Latest own = time_of(index);
    return !own.exists || (latest.exists && own.code <= latest.code);
  }
};

struct EdgeTimes {
  Column column;  // It serves both kColumn and kInput.
  NodeTimes of_neighbors;
  TimeSource source;
  u32 in_order;  // Whether the times of the input never fall.
};

}  // namespace edgepack
