// Encodes and checks lists as Elias-Fano blocks.
#include <cmath>
#include <mutex>

#include "cpu/codec.h"
#include "cpu/golomb_choice.h"

namespace edgepack {
namespace {

using namespace cpu;
using Codec = EliasFanoBlocks;

constexpr u32 kLowWidthBits = Codec::kLowWidthBits, kOffsetWidthBits = Codec::kOffsetWidthBits;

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

  void put(BitCounter& counter) const { counter.at += bits(); }

  void put(BitWriter& sink) const {
    u64 highs[kMostUnaryBits / 64] = {};
    for (u32 j = 0; j < rest; ++j) {
      u32 distance = edges[j + 1] - edges[0], at = (distance >> low_width) + j;
      sink.put(distance & low_mask(low_width), low_width);
      highs[at / 64] |= u64{1} << at % 64;
    }
    for (u32 at = 0; at < high_bits(); at += 64) sink.put(highs[at / 64], lesser(high_bits() - at, 64u));
  }
};

template <class Sink>
void put_long_row(Sink& sink, const Codec& codec, const u64* edges, u64 degree) {
  auto block = [&](u64 b) { return Block(edges + b * kBlock, degree - b * kBlock); };
  u64 blocks = (degree + kBlock - 1) / kBlock, before_last = 0;
  for (u64 b = 0; b + 1 < blocks; ++b) before_last += block(b).bits();

  // Offsets count from the start of the directory, whose size depends on their width.
  auto directory_bits = [&](u32 width) { return blocks * codec.line_width(width); };
  u32 width = bit_width(before_last);
  while (bit_width(directory_bits(width) + before_last) > width) ++width;

  sink.put(width, kOffsetWidthBits);
  for (u64 b = 0, offset = directory_bits(width); b < blocks; ++b) {
    Block line = block(b);
    sink.put(line.first(), codec.index_width);
    sink.put(line.low_width, kLowWidthBits);
    sink.put(offset, width);
    offset += line.bits();
  }
  for (u64 b = 0; b < blocks; ++b) block(b).put(sink);
}

template <class Sink>
void put_row(Sink& sink, const Codec& codec, u32 index, const u64* edges, u64 degree) {
  put_golomb(sink, degree, codec.degree_order);
  if (degree == 0) return;
  if (degree > kBlock) return put_long_row(sink, codec, edges, degree);
  Block block(edges, degree);
  put_golomb(sink, codec.relative ? zigzag(block.first() - index) : block.first(), codec.first_order);
  if (degree == 1) return;
  sink.put(block.low_width, kLowWidthBits);
  block.put(sink);
}

class Statistics : public ListStatistics {
 public:
  void add(const Rows& rows) override {
    GolombChoice degrees, absolute, relative;
    rows.visit([&](u32 index, u64 edge, u64 degree) {
      degrees.add(degree);
      if (degree > kBlock) return;
      u32 first = rows.edges[edge];
      absolute.add(first);
      relative.add(zigzag(first - index));
    });
    std::lock_guard lock(mutex_);
    degrees_.add(degrees);
    absolute_.add(absolute);
    relative_.add(relative);
  }

  std::vector<Coding> propose(const ListShape& shape) const override {
    GolombChoice degrees = degrees_;
    degrees.add(0, shape.empty_rows);
    auto absolute = absolute_.best(), relative = relative_.best();
    bool local = !shape.sparse && relative.bits < absolute.bits;
    u32 index_width = bit_width(shape.targets ? shape.targets - 1 : 0);
    return {coding_of(Codec{degrees.best().order, local ? relative.order : absolute.order, local, index_width})};
  }

 private:
  std::mutex mutex_;
  GolombChoice degrees_, absolute_, relative_;
};

// Checks a row's structure and its largest neighbour, which is several times faster than decoding it.
// Here `at` and `stop` count from a window's start. Nothing is read until it is known to start by `stop`.
class RowCheck {
 public:
  RowCheck(const Codec& codec, UncheckedLists& lists) : codec_(codec), lists_(lists), targets_(lists.targets) {}

  // Returns the degree.
  EDGEPACK_HD u32 operator()(u32 index, u64 start, u64 end) const {
    u64 at = lists_.bits.seek(start), stop = at + (end - start);
    const u64* words = lists_.bits.words;
    u32 degree = golomb(words, at, stop, codec_.degree_order);
    if (degree > kBlock) {
      u32 offset_width = field32(words, at, kOffsetWidthBits);
      at_best_speed([=, *this] { long_row(degree, offset_width, end - (stop - at) + kOffsetWidthBits, end); });
    } else if (degree) {
      u32 first = codec_.first_neighbor(index, golomb(words, at, stop, codec_.first_order));
      require(first < targets_, kNotANode);
      if (degree > 1) block(words, at + kLowWidthBits, stop, first, field32(words, at, kLowWidthBits), degree - 1);
    }
    return degree;
  }

 private:
  static constexpr const char* kOverrun = "a list runs past its end";
  static constexpr const char* kNotANode = "a neighbour is not one of the nodes";

  // Where this succeeds, read_golomb finds the same number.
  static EDGEPACK_HD u32 golomb(const u64* words, u64& at, u64 stop, u32 order) {
    u64 bits = peek(words, at);
    u32 zeros = trailing_zeros(bits | u64{1} << kPeekBits), width = zeros + order, length = zeros + 1 + width;
    require(width <= 32, "a number in a list's header has over 32 bits");
    bits = __builtin_expect(length <= kPeekBits, 1) ? bits >> (zeros + 1) : peek(words, at + zeros + 1);
    u64 number = (bits & low_mask(width)) + (low_mask(zeros) << order);
    at += length;
    require(number <= kNone && at <= stop, kOverrun);
    return number;
  }

  void long_row(u32 degree, u32 offset_width, u64 start, u64 end) const {
    require(offset_width <= kPeekBits, "a list's offsets are too wide");
    u64 blocks = (u64{degree} + kBlock - 1) / kBlock, line_width = codec_.line_width(offset_width);
    require(start + blocks * line_width <= end, kOverrun);
    // A long directory is far from its blocks, so it gets a window of its own.
    constexpr u32 kLines = 64;
    Window& directory = blocks > kLines ? lists_.far_bits : lists_.bits;

    for (u64 b = 0; b < blocks;) {
      u32 first_neighbors[kLines + 1], low_widths[kLines + 1], count = lesser<u64>(blocks - b, kLines);
      u64 starts[kLines + 1], at = directory.seek(start + b * line_width);
      starts[count] = end;
      for (u32 i = 0; i < count + (b + count < blocks); ++i, at += line_width) {
        first_neighbors[i] = field32(directory.words, at, codec_.index_width);
        low_widths[i] = field32(directory.words, at + codec_.index_width, kLowWidthBits);
        starts[i] = start + (peek(directory.words, at + codec_.index_width + kLowWidthBits) & low_mask(offset_width));
      }
      for (u32 i = 0; i < count; ++i, ++b) {
        bool placed = start + blocks * line_width <= starts[i] && starts[i] <= starts[i + 1] && starts[i + 1] <= end;
        require(placed, "a block of a list is misplaced");
        require(first_neighbors[i] < targets_, kNotANode);
        if (u32 rest = lesser<u64>(degree - b * kBlock, kBlock) - 1) {
          at = lists_.bits.seek(starts[i]);
          block(lists_.bits.words, at, at + (starts[i + 1] - starts[i]), first_neighbors[i], low_widths[i], rest);
        }
      }
    }
  }

  // High parts cannot fall, so only the entries that share the last one need decoding.
  EDGEPACK_HD void block(const u64* words, u64 at, u64 stop, u32 first, u32 low_width, u32 rest) const {
    u64 highs = at + rest * low_width;
    require(highs < stop, kOverrun);
    if (__builtin_expect(!fills(words, highs, stop, rest), 0)) stop = unary_end(words, highs, stop, rest);
    u64 high = stop - highs - rest, floor = first + (high << low_width);
    u32 j = rest - 1, may_pass = floor + low_mask(low_width) >= targets_;
    do {
      require(floor + field32(words, at + j * low_width, low_width) < targets_, kNotANode);
      may_pass &= j != 0;
      j -= may_pass;
    } while (may_pass & peek(words, highs + high + j));
  }

  // Whether a unary part of `ones` entries ends just at `stop`, as it does unless padding follows.
  static EDGEPACK_HD bool fills(const u64* words, u64 at, u64 stop, u32 ones) {
    if (stop - at > kMostUnaryBits) return false;
    for (; stop - at > kPeekBits; at += kPeekBits) ones -= count_ones(peek(words, at) & low_mask(kPeekBits));
    u64 last = peek(words, at) << (64 - (stop - at));
    return ones == count_ones(last) && last >> 63;
  }

  // The bit after the last of a unary part's `ones`.
  static __attribute__((noinline)) u64 unary_end(const u64* words, u64 at, u64 stop, u32 ones) {
    for (u64 end = lesser(stop, at + kMostUnaryBits); at < end; ++at)
      if ((ones -= peek(words, at) & 1) == 0) return at + 1;
    throw Fault{"a block of a list lacks entries"};
  }

  const Codec codec_;
  UncheckedLists& lists_;
  const u64 targets_;
};

}  // namespace

ListStatistics* Codec::new_statistics() { return new Statistics; }

// Each cost is concave in a row's degree, so the worst case has rows of equal degree.
double Codec::most_bits(double nodes, double edges) {
  double index_bits = bit_width(nodes - 1), rows = std::min(nodes, edges);
  // The blocks of a row cover disjoint ranges, and c entries over a range r take at most c * (2 + log2(1 + r / c)).
  double entry = 2 + std::log2(1 + rows * nodes / std::max(edges, 1.0));
  // The chosen Golomb orders are no worse than order 0 for degrees, and index_bits for first neighbours.
  double degrees = nodes * (1 + 2 * std::log2(1 + edges / nodes));
  // A block's first entry is in its header instead. Long rows have at most 2 blocks for every 65 edges.
  double short_row = std::max(index_bits + 1 + kLowWidthBits - entry, 0.0);
  double offset_bits = edges ? std::ilogb(64 * edges) + 1 : 0;  // No row reaches 64 bits an edge.
  double long_block = std::max(index_bits + kLowWidthBits + offset_bits + kOffsetWidthBits / 2 - entry, 0.0);
  return edges * entry + degrees + rows * short_row + 2 * edges / (kBlock + 1) * long_block;
}

bool Codec::can_encode(const Rows& rows) const {
  bool fits = true;
  rows.visit(
      [&](u32, u64 first, u64 degree) { fits &= bit_width(u32(rows.edges[first + degree - 1])) <= index_width; });
  return fits;
}

u64 Codec::encode(const Rows& rows, u64* starts, u64* bits) const {
  return rows.write(starts, bits, [&, codec = *this](auto& sink, u32 index, u64 first, u64 degree) {
    put_row(sink, codec, index, rows.edges + first, degree);
  });
}

void Codec::check(UncheckedLists& lists) const {
  require(!(relative && lists.sparse), "the lists of a sparse relation are relative to their rows");
  lists.each_row(RowCheck(*this, lists));
}

}  // namespace edgepack
