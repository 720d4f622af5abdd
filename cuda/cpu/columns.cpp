#include "cpu/columns.h"

#include <cmath>
#include <numeric>
#include <tuple>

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
  // Scaling by a power of two is exact, so whole weights keep their exact ratios. One double may not hold the power.
  int power = 31 - exponent;
  double half = std::ldexp(1.0, power / 2), rest = std::ldexp(1.0, power - power / 2);
  u32 factor = 0;
  for (u64 i = 0; i < size; ++i) {
    u32 whole = sums[i] = std::max<u64>(std::llrint(weights[i] * half * rest), weights[i] > 0);
    if (factor != 1 && (!factor || whole % factor)) factor = std::gcd(factor, whole);
  }
  for (u64 i = 0, sum = 0; i < size; ++i) sums[i] = sum += factor > 1 ? static_cast<u32>(sums[i]) / factor : sums[i];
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

}  // namespace edgepack::cpu
