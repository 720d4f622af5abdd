// Encodes a column as Elias-Fano blocks.
#include <mutex>

#include "cpu/codec.h"
#include "cpu/lattice.h"

namespace edgepack {
namespace {

using namespace cpu;
using Codec = EliasFanoColumn;

// Up to kBlock numbers. In Elias-Fano form, the high parts follow the largest number so far, which never falls. If a
// number lies below that, the shift is made to cover the deepest such dip, and the block gets slack.
class BlockWriter {
 public:
  BlockWriter(const Codec& codec, const u64* values, u64 size)
      : codec_(codec), values_(values), entries_(lesser<u64>(size, kBlock) - 1) {
    first_ = cpu::stored_form(codec, values[0]);
    codec.rice ? fit_rice_codes() : fit_elias_fano();
  }

  u64 bits() const { return entries_ * (shift_ + slack_) + high_bits(); }

  template <class Sink>
  void put_line(Sink& sink, u64 offset, u32 offset_width) const {
    sink.put(first_, codec_.first_width);
    sink.put(slack_ << Codec::kShiftBits | shift_, Codec::kFormBits);
    sink.put(offset, offset_width);
  }

  void put(BitCounter& counter) const { counter.at += bits(); }

  void put(BitWriter& sink) const {
    u64 highs[kMostUnaryBits / 64] = {}, peak = first_, high = 0;
    for (u32 j = 0; j < entries_; ++j) {
      u64 stored = cpu::stored_form(codec_, values_[j + 1]);
      peak = std::max(peak, stored);
      high = codec_.rice ? high + (stored >> shift_) : (peak - first_) >> shift_;
      sink.put(codec_.rice ? stored & low_mask(shift_) : stored - first_ - ((high - slack_) << shift_),
               shift_ + slack_);
      highs[(high + j) / 64] |= u64{1} << (high + j) % 64;
    }
    for (u32 at = 0; at < high_bits(); at += 64) sink.put(highs[at / 64], lesser(high_bits() - at, 64u));
  }

 private:
  void fit_elias_fano() {
    u64 peak = values_[0], dip = 0;
    for (u32 j = 1; j <= entries_; ++j) peak = std::max(peak, values_[j]), dip = std::max(dip, peak - values_[j]);
    u64 range = cpu::stored_form(codec_, peak) - first_;
    slack_ = dip > 0;
    shift_ = entries_ ? bit_width(range / entries_ >> 1) : 0;
    if (slack_) shift_ = std::clamp(bit_width(dip / codec_.step - 1), shift_, 63u);
    zeros_ = range >> shift_;
  }

  // The shift is that of Elias-Fano form for the numbers' sum, unless the largest needs more.
  void fit_rice_codes() {
    u64 stored[kBlock], sum = 0, any_bits = 0;
    for (u32 j = 0; j < entries_; ++j) any_bits |= stored[j] = cpu::stored_form(codec_, values_[j + 1]);
    u32 least_shift = bit_width(any_bits / (Codec::kMostQuotient + 1));
    for (u32 j = 0; j < entries_; ++j) sum += stored[j] >> least_shift;
    shift_ = least_shift + (entries_ ? bit_width(sum / entries_ >> 1) : 0);
    for (u32 j = 0; j < entries_; ++j) zeros_ += stored[j] >> shift_;
  }

  u32 high_bits() const { return entries_ + zeros_; }

  const Codec& codec_;
  const u64* values_;
  u64 first_;
  u32 entries_, shift_ = 0, slack_ = 0;
  u32 zeros_ = 0;  // In the unary part.
};

class Statistics : public ColumnStatistics {
 public:
  void add(const Rows& rows, const u64* values) override {
    Lattice lattice(values, rows.size());
    u64 largest_first = 0;
    rows.visit([&](u32, u64 first, u64 degree) {
      for (u64 i = first; i < first + degree; i += kBlock) largest_first = std::max(largest_first, values[i]);
    });
    std::lock_guard lock(mutex_);
    lattice_.add(lattice);
    largest_first_ = std::max(largest_first_, largest_first);
  }

  std::vector<Coding> propose(bool searched) const override {
    Codec codec{lattice_.floor(), lattice_.step(), lattice_.width_of(largest_first_), 0}, rice = codec;
    rice.rice = 1;
    if (searched) return {coding_of(codec)};
    return {coding_of(codec), coding_of(rice)};
  }

 private:
  std::mutex mutex_;
  Lattice lattice_;
  u64 largest_first_ = 0;
};

}  // namespace

ColumnStatistics* Codec::new_statistics() { return new Statistics; }

bool Codec::can_encode(const Rows& rows, const u64* values) const {
  bool fits = on_lattice(*this, values, rows.size());
  rows.visit([&](u32, u64 first, u64 degree) {
    for (u64 i = first; i < first + degree; i += kBlock)
      fits &= bit_width(cpu::stored_form(*this, values[i])) <= first_width;
  });
  return fits;
}

u64 Codec::encode(const Rows& rows, const u64* values, u64* starts, u64* bits) const {
  std::vector<BlockWriter> cut;
  return rows.write(starts, bits, [&](auto& sink, u32, u64 first, u64 degree) {
    u64 offset = 0, last_offset = 0;
    cut.clear();
    for (u64 i = 0; i < degree; i += kBlock)
      last_offset = offset, offset += cut.emplace_back(*this, values + first + i, degree - i).bits();
    u32 offset_width = bit_width(last_offset);
    if (degree > kBlock) sink.put(offset_width, kOffsetWidthBits);
    offset = 0;
    for (const auto& each : cut) each.put_line(sink, offset, offset_width), offset += each.bits();
    for (const auto& each : cut) each.put(sink);
  });
}

}  // namespace edgepack
