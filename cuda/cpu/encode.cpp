#include "cpu/encode.h"

#include <algorithm>

namespace edgepack::cpu {
namespace {

u32 zigzag(u32 difference) { return difference << 1 ^ (0 - (difference >> 31)); }

// Up to kBlock neighbours. The first is stored elsewhere; the rest are coded as their distances from it.
struct Block {
  const u64* edges;
  u32 rest, range, low_width;

  Block(const u64* edges, u64 size)
      : edges(edges),
        rest(lesser<u64>(size, kBlock) - 1),
        range(edges[rest] - edges[0]),
        low_width(rest ? bit_width(range / rest >> 1) : 0) {}

  u32 first() const { return edges[0]; }
  u32 high_bits() const { return rest + (range >> low_width); }
  u32 bits() const { return rest * low_width + high_bits(); }

  void put(BitWriter& sink) const {
    u64 highs[3] = {};
    for (u32 j = 0; j < rest; ++j) {
      u32 distance = edges[j + 1] - edges[0], at = (distance >> low_width) + j;
      sink.put(distance & low_mask(low_width), low_width);
      highs[at / 64] |= u64{1} << at % 64;
    }
    for (u32 at = 0; at < high_bits(); at += 64) sink.put(highs[at / 64], lesser(high_bits() - at, 64u));
  }
};

void put_long_row(BitWriter& sink, const ListCoding& coding, const u64* edges, u64 degree) {
  auto block = [&](u64 b) { return Block(edges + b * kBlock, degree - b * kBlock); };
  u64 blocks = (degree + kBlock - 1) / kBlock, before_last = 0;
  for (u64 b = 0; b + 1 < blocks; ++b) before_last += block(b).bits();

  // Offsets count from the start of the directory, whose size depends on their width.
  auto directory_bits = [&](u32 width) { return blocks * (coding.index_width + kLowWidthBits + width); };
  u32 width = bit_width(before_last);
  while (bit_width(directory_bits(width) + before_last) > width) ++width;

  sink.put(width, kOffsetWidthBits);
  for (u64 b = 0, offset = directory_bits(width); b < blocks; ++b) {
    Block line = block(b);
    sink.put(line.first(), coding.index_width);
    sink.put(line.low_width, kLowWidthBits);
    sink.put(offset, width);
    offset += line.bits();
  }
  for (u64 b = 0; b < blocks; ++b) block(b).put(sink);
}

void put_row(BitWriter& sink, const ListCoding& coding, u32 index, const u64* edges, u64 degree) {
  put_golomb(sink, degree, coding.degree_order);
  if (degree == 0) return;
  if (degree > kBlock) return put_long_row(sink, coding, edges, degree);
  Block block(edges, degree);
  put_golomb(sink, coding.relative ? zigzag(block.first() - index) : block.first(), coding.first_order);
  if (degree == 1) return;
  sink.put(block.low_width, kLowWidthBits);
  block.put(sink);
}

template <class Sink>
void put_keys(Sink& sink, const u64* keys, u64 size, Ascending::Group* groups) {
  for (u64 i = 0; i < size; i += Ascending::kGroup) {
    auto group = put_group(sink, keys + i, lesser<u64>(size - i, Ascending::kGroup));
    if (groups) groups[i / Ascending::kGroup] = group;
  }
}

}  // namespace

u64 measure_keys(const u64* keys, u64 size) {
  BitCounter counter;
  put_keys(counter, keys, size, nullptr);
  return counter.at / 64 + kPaddingWords;
}

u64 encode_keys(const u64* keys, u64 size, Ascending::Group* groups, u64* differences) {
  BitWriter writer(differences);
  put_keys(writer, keys, size, groups);
  return writer.at / 64;
}

void GolombChoice::add(u32 value) {
  u32 width = bit_width(value);
  ++counts_[width][bit_width(~u64{value} & low_mask(width))];
}

void GolombChoice::add(const GolombChoice& other) {
  for (u32 width = 0; width <= 32; ++width)
    for (u32 tail = 0; tail <= width; ++tail) counts_[width][tail] += other.counts_[width][tail];
}

GolombChoice::Best GolombChoice::best() const {
  Best best{~u64{0}, 0};
  for (u32 order = 0; order <= 32; ++order) {
    u64 bits = 0;
    for (u32 width = 0; width <= 32; ++width)
      for (u32 tail = 0; tail <= width; ++tail) {
        BitCounter one;
        put_golomb(one, low_mask(width) ^ low_mask(tail), order);
        bits += one.at * counts_[width][tail];
      }
    if (bits < best.bits) best = {bits, order};
  }
  return best;
}

void ListSurvey::add(const Rows& rows) {
  GolombChoice degrees, absolute, relative;
  u64 largest = 0;
  rows.visit([&](u32 index, u64 edge, u64 degree) {
    largest = std::max(largest, degree);
    degrees.add(degree);
    if (degree == 0 || degree > kBlock) return;
    u32 first = rows.edges[edge];
    absolute.add(first);
    relative.add(zigzag(first - index));
  });
  std::lock_guard lock(mutex_);
  max_degree = std::max(max_degree, largest);
  degree_.add(degrees);
  absolute_.add(absolute);
  relative_.add(relative);
}

ListCoding ListSurvey::coding(u32 targets) const {
  auto absolute = absolute_.best(), relative = relative_.best();
  bool local = relative.bits < absolute.bits;
  return {degree_.best().order, local ? relative.order : absolute.order, local, bit_width(targets ? targets - 1 : 0)};
}

u64 write_lists(const Rows& rows, ListCoding coding, u64* starts, u64* bits) {
  return rows.write(starts, bits, [&](BitWriter& sink, u32 index, u64 first, u64 degree) {
    put_row(sink, coding, index, rows.edges + first, degree);
  });
}

}  // namespace edgepack::cpu
