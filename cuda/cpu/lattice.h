// Finds the `floor` and the `step` of a column: its smallest number, and the greatest that divides all differences.
#pragma once

#include <algorithm>
#include <numeric>

#include "target.h"

namespace edgepack::cpu {

class Lattice {
 public:
  Lattice() = default;

  Lattice(const u64* values, u64 size) {
    for (u64 i = 0; i < size; ++i) least_ = std::min(least_, values[i]), most_ = std::max(most_, values[i]);
    for (u64 i = 0; i < size && step_ != 1; ++i)
      if (!step_ || (values[i] - least_) % step_) step_ = std::gcd(step_, values[i] - least_);
  }

  void add(const Lattice& other) {
    if (other.empty()) return;
    u64 between = empty() ? 0 : std::max(least_, other.least_) - std::min(least_, other.least_);
    step_ = std::gcd(std::gcd(step_, other.step_), between);
    least_ = std::min(least_, other.least_), most_ = std::max(most_, other.most_);
  }

  u64 floor() const { return empty() ? 0 : least_; }
  u64 step() const { return std::max<u64>(step_, 1); }

  // The bits that it takes to store one of the numbers, or the largest.
  u32 width_of(u64 value) const { return bit_width((value - floor()) / step()); }
  u32 width() const { return width_of(most_); }

 private:
  bool empty() const { return least_ > most_; }

  u64 least_ = ~u64{0}, most_ = 0, step_ = 0;
};

// What a codec with a floor and a step stores for a number.
template <class Codec>
u64 stored_form(const Codec& codec, u64 value) {
  return codec.step > 1 ? (value - codec.floor) / codec.step : value - codec.floor;
}

// Whether it has such a form for each of these.
template <class Codec>
bool on_lattice(const Codec& codec, const u64* values, u64 size) {
  return std::all_of(values, values + size, [&](u64 value) {
    return value >= codec.floor && (codec.step == 1 || (codec.step && (value - codec.floor) % codec.step == 0));
  });
}

}  // namespace edgepack::cpu
