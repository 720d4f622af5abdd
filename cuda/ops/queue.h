// How the host launches operations. Only a back end sees one without its type.
#pragma once

#include "gpu/grid.h"
#include "ops/operation.h"
#include "ops/prefix.h"

namespace edgepack {

struct Launch {
  const char* name;
  u64 id;
  const void* arguments;  // The operation's struct. It lasts only until the back end returns.
  u32 argument_bytes;
  u64 blocks;  // The most that a GPU could keep busy.
};

class Arena;
struct Step;

// The launches of one call, on one stream. A queue without a back end launches nothing, and serves to measure scratch.
struct Queue {
  // Returns -1 if it failed, with a Python exception set.
  int (*submit)(void* backend, const Launch& launch, u64 stream) = nullptr;
  // A back end that can do better than the separate stages of sampling/step.h sets this, and returns whether it did.
  bool (*fuse_step)(Queue& queue, Arena& scratch, const Step& step) = nullptr;
  void* backend = nullptr;
  u64 stream = 0;
  int status = 0;  // It becomes -1 at the first failure. Later launches are dropped, so one check at the end is enough.

  // `items` is a bound on the operation's size, which only the device may know. It affects speed alone.
  template <class Op>
  int launch(Op op, u64 items) {
    if (!submit || status) return status;
#if !defined(__CUDACC__) && __GNUC__ >= 11
    __builtin_clear_padding(&op);  // A replayed graph compares bytes to learn which arguments have changed.
#endif
    constexpr u64 id = operation_id(operation_name<Op>());
    u64 per_block = items_per_block(op, typename Op::Shape{});
    return status =
               submit(backend, {operation_name<Op>(), id, &op, sizeof op, items / per_block + (items % per_block > 0)},
                      stream);
  }

  // Launches an operation that adds no member to its base. Cython cannot make the one from the other.
  template <class Op, class Base>
  int launch_as(const Base& arguments, u64 items) {
    static_assert(sizeof(Op) == sizeof(Base), "the operation has members that these arguments lack");
    return launch(Op{arguments}, items);
  }

 private:
  template <class Op, class Shape>
  static u64 items_per_block(const Op& op, Shape) {
    if constexpr (__is_base_of(Scan, Shape))
      return decltype(op.prefix())::kTile;
    else
      return kThreads;
  }
};

}  // namespace edgepack
