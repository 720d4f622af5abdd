// Lays arrays out in one block of a device's memory. As with CUB's temporary storage, the same code runs twice: first
// on an arena without memory, to learn how large the block must be, and then on the block.
#pragma once

#include "ops/poison.h"
#include "ops/prefix.h"

namespace edgepack {

class Arena {
 public:
  static constexpr u64 kAlignment = 256;

  // This one only measures. Its pointers lead nowhere, but they are not null, which often stands for "absent".
  Arena() : Arena(kAlignment) {}

  // Without `red_zones`, AddressSanitizer misses an overrun. They must be off if queued work has another layout there.
  explicit Arena(u64 address, bool red_zones = true)
      : start_(address), next_(address), end_(address), red_zones_(red_zones) {}

  template <class T>
  T* take(u64 count) {
    u64 address = next_, nbytes = count * sizeof(T);
    next_ += (nbytes + kRedZone + kAlignment - 1) / kAlignment * kAlignment;
    if (next_ > end_) end_ = next_;
    unpoison(address, nbytes);
    if (red_zones_) poison(address + nbytes, next_ - address - nbytes);
    return reinterpret_cast<T*>(address);
  }

  // Takes the arrays for the result of a scan over up to `items` items.
  template <class T>
  Prefix<T> take_prefix(u64 items, u32* ticket) {
    return {take<T>(items), take<T>((items + Prefix<T>::kTile - 1) / Prefix<T>::kTile), ticket};
  }

  // What was taken after a mark can be taken again, by operations that are queued after its last use.
  u64 mark() const { return next_; }
  void rewind(u64 mark) { next_ = mark; }

  // The most that was taken at any one time.
  u64 nbytes() const { return end_ - start_; }

 private:
  u64 start_, next_, end_;
  bool red_zones_;
};

}  // namespace edgepack
