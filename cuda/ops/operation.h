// An operation is a struct: its members are its arguments, its Shape names a kind of loop, and its methods are that
// loop's body. EDGEPACK_OPERATION after the struct is all that is needed to launch it on either target.
#pragma once

#include "ops/shapes.h"
#include "target.h"

// The file that builds a target defines this before it includes any operation, and so makes a kernel of each.
#ifndef EDGEPACK_DEFINE_OPERATION
#define EDGEPACK_DEFINE_OPERATION(Op) static_assert(true)
#endif

#define EDGEPACK_OPERATION(Op)                 \
  template <>                                  \
  constexpr const char* operation_name<Op>() { \
    return #Op;                                \
  }                                            \
  EDGEPACK_DEFINE_OPERATION(Op)

// Where ptxas would spill registers so that more blocks fit on a multiprocessor, this says how few are enough.
#define EDGEPACK_MIN_BLOCKS(Op, count)  \
  template <>                           \
  struct MinBlocks<Op> {                \
    static constexpr u32 value = count; \
  }

namespace edgepack {

// It is deleted, so launching a struct that was not declared as an operation does not compile.
template <class Op>
constexpr const char* operation_name() = delete;

// A back end finds an operation's code by this hash of its name, which is FNV-1a.
constexpr u64 operation_id(const char* name) {
  u64 hash = 0xcbf29ce484222325;
  while (*name) hash = (hash ^ static_cast<unsigned char>(*name++)) * 0x100000001b3;
  return hash;
}

// The second argument of a kernel's __launch_bounds__: how many blocks must fit on a multiprocessor at once. With 0,
// ptxas chooses.
template <class Op>
struct MinBlocks {
  static constexpr u32 value = 0;
};

}  // namespace edgepack
