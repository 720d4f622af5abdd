// The shapes of loop that an operation can ask for. Each target implements each shape once.
#pragma once

namespace edgepack {

// Calls op(i) for every i below op.size(), in any order.
struct Map {};

// Writes the running sums of op(i), for i below op.size(), into op.prefix(). Then one thread calls op.finish(total).
struct Scan {};

// A Scan whose items are the centres of a step, each of which reads the header of its row. The CPU prefetches those.
struct ScanOfRows : Scan {};

// The inverse of a Scan over op.items() items whose total was op.size(): op(item, j, unit) for every unit of
// that total, which is the j-th of its item. Work is split by unit, so one huge item does not hold up the
// rest.
struct Spread {};

// A Spread whose items are the rows op.rows[item] of the lists op.source(): op(neighbour, unit) for every entry of
// each.
struct SpreadOverLists : Spread {};

// Many walks advance a column at a time, and are written a few columns at a time; see walks/walk.h.
struct Lockstep {};

// Each target has a loop that was written for this operation alone.
struct Custom {};

}  // namespace edgepack
