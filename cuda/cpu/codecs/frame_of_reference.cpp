// Encodes a column whose rows each have a base and a width.
#include <mutex>
#include <numeric>
#include <utility>

#include "cpu/codec.h"

namespace edgepack {
namespace {

using namespace cpu;
using Codec = FrameOfReference;

// Finds the smallest number, the greatest step that divides all differences, and the largest base of any row.
class Statistics : public ColumnStatistics {
 public:
  void add(const Rows& rows, const u64* values) override {
    if (rows.size == 0) return;
    u64 floor = ~u64{0}, step = 0, largest_base = 0;
    rows.visit([&](u64, u64 first, u64 degree) {
      if (degree == 0) return;
      u64 base = *std::min_element(values + first, values + first + degree);
      floor = std::min(floor, base);
      largest_base = std::max(largest_base, base);
    });
    for (u64 i = 0; i < rows.size && step != 1; ++i)
      if (!step || (values[i] - floor) % step) step = std::gcd(step, values[i] - floor);

    std::lock_guard lock(mutex_);
    if (std::exchange(empty_, false)) floor_ = floor;
    step_ = std::gcd(std::gcd(step_, step), std::max(floor_, floor) - std::min(floor_, floor));
    floor_ = std::min(floor_, floor);
    largest_base_ = std::max(largest_base_, largest_base);
  }

  std::optional<Coding> choose() const override {
    u64 step = std::max<u64>(step_, 1);
    return coding_of(Codec{floor_, step, bit_width((largest_base_ - floor_) / step)});
  }

 private:
  std::mutex mutex_;
  bool empty_ = true;
  u64 floor_ = 0, step_ = 0, largest_base_ = 0;
};

}  // namespace

ColumnStatistics* Codec::new_statistics() { return new Statistics; }

// A row that has an edge stores one more number, its base.
double Codec::most_bits(double nodes, double edges, u32 width) {
  return (edges + std::min(nodes, edges)) * width + kWidthBits * nodes;
}

u64 Codec::encode(const Rows& rows, const u64* values, u64* starts, u64* bits) const {
  auto stored = [floor = floor, step = step](u64 value) { return step > 1 ? (value - floor) / step : value - floor; };
  return rows.write(starts, bits, [&](BitWriter& sink, u32, u64 first, u64 degree) {
    if (degree == 0) return sink.put(0, 1);
    auto [least, most] = std::minmax_element(values + first, values + first + degree);
    u64 base = stored(*least);
    u32 width = bit_width(stored(*most) - base);
    sink.put(width, kWidthBits);
    sink.put(base, base_width);
    for (u64 i = first; i < first + degree; ++i) sink.put(stored(values[i]) - base, width);
  });
}

}  // namespace edgepack
