#include "cpu/columns.h"

#include <cmath>
#include <numeric>
#include <tuple>

#include "cpu/pack.h"

namespace edgepack::cpu {

u64 sort_with_ids(const u64* edges, u64 size, u64 inputs, u32 rows, u64* sorted, u64* ids, int threads) {
  std::vector<u64> ends(u64{rows} + 1);
  for (u64 i = 0; i < size; ++i)
    if (edges[i] != kNoEdge) ++ends[(edges[i] >> 32) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (u64 id = 0; id < inputs; ++id)
    for (u64 i = id; i < size; i += inputs)  // The edge, and its mirror image.
      if (edges[i] != kNoEdge) {
        u64 at = ends[edges[i] >> 32]++;
        sorted[at] = edges[i];
        ids[at] = id;
      }

  // Each row is now in input order. Sort it by neighbour and place, and then fetch the ids from those places.
  for_ranges(threads, rows, Rows::kPart, [&](u64 begin, u64 end) {
    for (u64 row = begin; row < end; ++row) {
      u64 first = row ? ends[row - 1] : 0, degree = ends[row] - first;
      u64 *words = sorted + first, *row_ids = ids + first;
      if (degree > kNone) continue;  // Refused when the lists are measured.
      for (u64 i = 0; i < degree; ++i) words[i] = words[i] << 32 | i;
      std::sort(words, words + degree);
      for (u64 i = 0; i < degree; ++i) {  // A cycle of the permutation at a time; a finished word names itself.
        u64 held = row_ids[i];
        for (u64 at = i, from; (from = static_cast<u32>(words[at])) != at; at = from) {
          row_ids[at] = from == i ? held : row_ids[from];
          words[at] += at - from;
        }
      }
      for (u64 i = 0; i < degree; ++i) words[i] = row << 32 | words[i] >> 32;
    }
  });
  return ends.back();
}

void order_by_time(const Rows& rows, const u64* times, const u64* ids, u64* order) {
  rows.visit_all([&](u64, u64 first, u64 degree) {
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
  rows.visit_all([&](u64, u64 first, u64 degree) {
    sum_weights(weights + first, degree, sums + first);
    for (u64 i = first, count = 0; i < first + degree; ++i) zeros[i] = count += weights[i] == 0;
  });
}

void permute_rows(const Rows& rows, const u64* values, const u64* order, u64* out) {
  rows.visit_all([&](u64, u64 first, u64 degree) {
    for (u64 i = first; i < first + degree; ++i) out[i] = values[first + order[i]];
  });
}

auto ColumnEncoder::putter() const {
  return [this](auto& sink, u64, u64 first, u64 degree) {
    if (degree == 0) return sink.put(0, 1);
    auto stored = [&](u64 value) {
      return coding.step > 1 ? (value - coding.floor) / coding.step : value - coding.floor;
    };
    auto [least, most] = std::minmax_element(values_ + first, values_ + first + degree);
    u64 base = stored(*least);
    u32 width = bit_width(stored(*most) - base);
    sink.put(width, kValueWidthBits);
    sink.put(base, coding.base_width);
    for (u64 i = first; i < first + degree; ++i) sink.put(stored(values_[i]) - base, width);
  };
}

ColumnEncoder::ColumnEncoder(const Rows& rows, const u64* values, u64 size) : rows_(rows), values_(values) {
  u64 floor = size ? *std::min_element(values, values + size) : 0, step = 0, complement = ~floor;
  for (u64 i = 0; i < size && step != 1; ++i) step = std::gcd(step, values[i] - floor);
  step = std::max<u64>(step, 1);
  rows.visit_all([&](u64, u64 first, u64 degree) {  // The largest base, as the smallest complement.
    if (degree) atomic_min(&complement, ~*std::min_element(values + first, values + first + degree));
  });
  coding = {floor, step, bit_width((~complement - floor) / step)};
  measure(rows, putter());
}

void ColumnEncoder::write(Ascending::Group* groups, u64* differences, u64* bits) const {
  fill(rows_, putter(), groups, differences, bits);
}

}  // namespace edgepack::cpu
