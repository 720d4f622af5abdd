#include "cpu/columns.h"

#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

namespace edgepack::cpu {

void order_by_time(const Rows& rows, const u64* times, const u64* ids, u64* order) {
  rows.visit([&](u64, u64 first, u64 degree) {
    std::iota(order + first, order + first + degree, u64{0});
    std::sort(order + first, order + first + degree, [&](u64 a, u64 b) {
      return std::tie(times[first + a], ids[first + a]) < std::tie(times[first + b], ids[first + b]);
    });
  });
}

void sum_weights(const double* weights, u64 size, u64* sums) {
  if (size == 0) return;
  int exponent;
  std::frexp(*std::max_element(weights, weights + size), &exponent);
  u64 factor = 0;
  for (u64 i = 0; i < size; ++i) {
    // Scaling by a power of two is exact, so whole weights keep their exact ratios.
    sums[i] = std::max<u64>(std::llrint(std::ldexp(weights[i], 31 - exponent)), weights[i] > 0);
    if (factor != 1) factor = std::gcd(factor, sums[i]);
  }
  for (u64 i = 0, sum = 0; i < size; ++i) sums[i] = sum += factor > 1 ? sums[i] / factor : sums[i];
}

void sum_row_weights(const Rows& rows, const double* weights, u64* sums, u64* zeros) {
  rows.visit([&](u64, u64 first, u64 degree) {
    sum_weights(weights + first, degree, sums + first);
    for (u64 i = first, count = 0; i < first + degree; ++i) zeros[i] = count += weights[i] == 0;
  });
}

void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out) {
  rows.visit([&](u64, u64 first, u64 degree) {
    for (u64 i = first; i < first + degree; ++i) out[i] = values[first + order[i]];
  });
}

void ColumnSurvey::add(const Rows& rows, const u64* values) {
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

ColumnCoding ColumnSurvey::coding() const {
  u64 step = std::max<u64>(step_, 1);
  return {floor_, step, bit_width((largest_base_ - floor_) / step)};
}

u64 write_column(const Rows& rows, const u64* values, ColumnCoding coding, u64* starts, u64* bits) {
  auto stored = [&](u64 value) {
    return coding.step > 1 ? (value - coding.floor) / coding.step : value - coding.floor;
  };
  return rows.write(starts, bits, [&](BitWriter& sink, u32, u64 first, u64 degree) {
    if (degree == 0) return sink.put(0, 1);
    auto [least, most] = std::minmax_element(values + first, values + first + degree);
    u64 base = stored(*least);
    u32 width = bit_width(stored(*most) - base);
    sink.put(width, kValueWidthBits);
    sink.put(base, coding.base_width);
    for (u64 i = first; i < first + degree; ++i) sink.put(stored(values[i]) - base, width);
  });
}

}  // namespace edgepack::cpu
