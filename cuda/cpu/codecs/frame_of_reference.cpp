// Encodes a column whose rows each have a base and a width.
#include <mutex>

#include "cpu/codec.h"
#include "cpu/lattice.h"

namespace edgepack {
namespace {

using namespace cpu;
using Codec = FrameOfReference;

class Statistics : public ColumnStatistics {
 public:
  void add(const Rows& rows, const u64* values) override {
    Lattice lattice(values, rows.size());
    u64 largest_base = 0;
    rows.visit([&](u32, u64 first, u64 degree) {
      largest_base = std::max(largest_base, *std::min_element(values + first, values + first + degree));
    });
    std::lock_guard lock(mutex_);
    lattice_.add(lattice);
    largest_base_ = std::max(largest_base_, largest_base);
  }

  // A base pays only where a row's numbers lie close together, and a width only where rows differ.
  std::vector<Coding> propose(bool) const override {
    u64 floor = lattice_.floor(), step = lattice_.step();
    u32 width = lattice_.width(), width_bits = bit_width(width);
    return {coding_of(Codec{floor, step, 0, width, 0}), coding_of(Codec{floor, step, 0, 0, width_bits}),
            coding_of(Codec{floor, step, lattice_.width_of(largest_base_), 0, width_bits})};
  }

 private:
  std::mutex mutex_;
  Lattice lattice_;
  u64 largest_base_ = 0;
};

}  // namespace

ColumnStatistics* Codec::new_statistics() { return new Statistics; }

// The writer can always give every number the full width, and a row no header. An empty row takes one bit.
double Codec::most_bits(double nodes, double edges, u32 width) { return edges * width + nodes; }

bool Codec::can_encode(const Rows& rows, const u64* values) const {
  bool fits = on_lattice(*this, values, rows.size());
  rows.visit([&](u32, u64 first, u64 degree) {
    auto [least, most] = std::minmax_element(values + first, values + first + degree);
    u64 base = base_width ? stored_form(*this, *least) : 0;
    u32 width = bit_width(stored_form(*this, *most) - base);
    fits &= bit_width(base) <= base_width &&
            (width_bits ? bit_width(width - least_width) <= width_bits : width <= least_width);
  });
  return fits;
}

u64 Codec::encode(const Rows& rows, const u64* values, u64* starts, u64* bits) const {
  return rows.write(starts, bits, [&, codec = *this](auto& sink, u32, u64 first, u64 degree) {
    if (degree == 0) return;
    u64 least = ~u64{0}, most = 0;
    if (codec.width_bits || codec.base_width)
      for (u64 i = first; i < first + degree; ++i) least = std::min(least, values[i]), most = std::max(most, values[i]);
    u64 base = codec.base_width ? stored_form(codec, least) : 0;
    u32 width = codec.width_bits ? bit_width(stored_form(codec, most) - base) : codec.least_width;
    sink.put(width - codec.least_width, codec.width_bits);
    sink.put(base, codec.base_width);
    for (u64 i = first; i < first + degree; ++i) sink.put(stored_form(codec, values[i]) - base, width);
  });
}

}  // namespace edgepack
