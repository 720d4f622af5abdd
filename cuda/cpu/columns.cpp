#include "cpu/columns.h"

#include <cmath>
#include <numeric>
#include <tuple>
#include <vector>

#include "table/weight_values.h"

namespace edgepack::cpu {
namespace {

// Lists the places of a row's edges: those with a usable hint in the order of the hints, and then the others.
void order_by_hints(const u32* hints, u64 degree, u64* order, std::vector<u32>& slots) {
  slots.assign(2 * degree, kNone);  // Hints beyond this are of a row that has lost most of its edges.
  u64* rest = order + degree;
  for (u32 i = 0; i < degree; ++i) {
    if (hints[i] < slots.size() && slots[hints[i]] == kNone)
      slots[hints[i]] = i;
    else
      *--rest = i;
  }
  std::copy_if(slots.begin(), slots.end(), order, [](u32 place) { return place != kNone; });
}

constexpr int kUsualBits = 31;

// The power of two that gives the largest weight `precision` bits. Scaling by it is exact.
int scaling_power(const double* weights, u64 size, u32 precision) {
  int exponent;
  std::frexp(*std::max_element(weights, weights + size), &exponent);
  if (precision != kDefaultPrecision) return static_cast<int>(precision) - exponent;
  bool stays_whole = exponent > kUsualBits && std::accumulate(weights, weights + size, 0.0) < 0x1p63 &&
                     std::all_of(weights, weights + size, [](double weight) { return weight == std::floor(weight); });
  return stays_whole ? 0 : kUsualBits - exponent;
}

}  // namespace

void order_by_time(const Rows& rows, const u64* times, const u64* ids, const u32* hints, u64* order) {
  std::vector<u32> slots;
  rows.visit([&](u64, u64 first, u64 degree) {
    auto is_earlier = [&](u64 a, u64 b) {
      return std::tie(times[first + a], ids[first + a]) < std::tie(times[first + b], ids[first + b]);
    };
    u64 *begin = order + first, *end = begin + degree, *unsorted = begin;
    if (hints) {
      order_by_hints(hints + first, degree, begin, slots);
      unsorted = std::is_sorted_until(begin, end, is_earlier);
    } else {
      std::iota(begin, end, u64{0});
    }
    std::sort(unsorted, end, is_earlier);
    std::inplace_merge(begin, unsorted, end, is_earlier);
  });
}

u64 sum_weights(const double* weights, u64 size, u32 precision, u64* sums) {
  if (size == 0) return 0;
  int power = scaling_power(weights, size, precision);
  // One double may not hold the power.
  double half = std::ldexp(1.0, power / 2), rest = std::ldexp(1.0, power - power / 2);
  u32 bits = precision == kDefaultPrecision ? kUsualBits : precision;
  u64 factor = 0, any_bits = 0;
  for (u64 i = 0; i < size; ++i) {
    double scaled = weights[i] * half * rest;
    u64 whole = std::max<u64>(std::llrint(scaled), weights[i] > 0);
    whole -= whole >> bits && whole > scaled;  // Rounding up must not carry the largest weight into another bit.
    any_bits |= sums[i] = whole;
  }
  u32 twos = any_bits ? trailing_zeros(any_bits) : 0;
  for (u64 i = 0; i < size && factor != 1; ++i) factor = std::gcd(factor, sums[i] >> twos);
  // An odd factor widens the scales of a whole group of rows, so it is removed only where that saves 32 bits.
  if (factor == 0 || size * (bit_width(factor) - 1) < 32) factor = 1;
  for (u64 i = 0, sum = 0; i < size; ++i) sums[i] = sum += factor > 1 ? (sums[i] >> twos) / factor : sums[i] >> twos;
  return factor / 2 << kExponentBits | static_cast<u64>(static_cast<int>(twos) - power - kLeastExponent);
}

void sum_row_weights(const Rows& rows, const double* weights, u32 precision, u64* sums, u64* zeros, u64* scales) {
  rows.visit([&](u64, u64 first, u64 degree) {
    *scales++ = sum_weights(weights + first, degree, precision, sums + first);
    for (u64 i = first, count = 0; i < first + degree; ++i) zeros[i] = count += weights[i] == 0;
  });
}

void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out) {
  rows.visit([&](u64, u64 first, u64 degree) {
    for (u64 i = first; i < first + degree; ++i) out[i] = values[first + order[i]];
  });
}

bool is_consecutive(const Rows& rows, const u64* values) {
  bool holds = true;
  rows.visit([&](u64, u64 first, u64 degree) {
    for (u64 i = first + 1; holds && i < first + degree; ++i) holds = values[i] == values[i - 1] + 1;
  });
  return holds;
}

}  // namespace edgepack::cpu
