// What the host gives to a sampling method. A method is a function `void choose(ChooseStage& stage, ...)`, whose
// further parameters are integers or flags from its Python class. It takes its scratch and launches its operations
// here.
//
// It is also called to measure that scratch, with no graph and no memory. So what it takes and launches may depend on
// its parameters and on the stage's bounds, but never on what a pointer leads to.
#pragma once

#include "ops/arena.h"
#include "ops/queue.h"
#include "sampling/decode.h"
#include "sampling/in_time.h"

namespace edgepack {

// Upper bounds on the sizes of one step.
struct Bounds {
  u64 centers, picks;
};

class ChooseStage {
 public:
  const Counting counting;  // The base of the operation that is given to `count`.
  const Choosing& choosing = counting;
  const Bounds bounds;

  // Without a `writer`, the step is only being counted, and nothing but the counting operation is launched.
  ChooseStage(Queue& queue, Arena& scratch, const Counting& counting, Bounds bounds, const EdgeWriter* writer,
              bool may_decode)
      : counting(counting),
        bounds(bounds),
        queue_(queue),
        scratch_(scratch),
        writer_(writer),
        may_decode_(may_decode) {}

  // An array that lasts until the step's picks have been decoded. It starts with any contents.
  template <class T>
  T* scratch(u64 count) {
    return scratch_.take<T>(count);
  }

  // The same for the result of a Scan over up to `items` items.
  template <class T>
  Prefix<T> scratch_for_scan(u64 items) {
    return scratch_.take_prefix<T>(items, &counting.status->ticket);
  }

  template <class Op>
  void count(const Op& op) {
    if (counting.time) queue_.launch(CountInTime{counting}, bounds.centers);
    queue_.launch(op, bounds.centers);
  }

  void count(const CountPicks& op) {
    counting.time ? queue_.launch(CountPicksInTime{op}, bounds.centers) : queue_.launch(op, bounds.centers);
  }

  template <class Op>
  void launch(const Op& op, u64 items) {
    if (writer_) queue_.launch(op, items);
  }

  // The array that the method must fill. It may ask for it once.
  Pick* picks(Place place) {
    picks_ = {
        scratch<Pick>(bounds.picks), counting.time ? Place::kRank : place, {&counting.counts->picks}, counting.rows};
    return picks_.items;
  }

  // Unless stage two has edges to exclude or values to read, this is not null. A method may then decode its own picks
  // and ask for no array of them, which saves a pass.
  const EdgeWriter* direct_writer() const { return may_decode_ ? writer_ : nullptr; }

  // What stage two has left to decode. Its items are null if the method has written the edges.
  const Picks& undecoded() const { return picks_; }

 private:
  Queue& queue_;
  Arena& scratch_;
  const EdgeWriter* writer_;
  bool may_decode_;
  Picks picks_{};
};

constexpr u32 kMaxMethodArguments = 4;

// A method with its arguments for one step.
struct Method {
  void (*choose)(ChooseStage& stage, const u64* arguments);
  u64 arguments[kMaxMethodArguments];
};

}  // namespace edgepack
