#include "cpu/check.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace edgepack::cpu {
namespace {

constexpr u32 kGroup = Ascending::kGroup;

// Has a column's codec check each row, and then decodes the row for the checks of what its numbers mean.
class ColumnCheck {
 public:
  using Cursor = ColumnCursor<WindowPair&>;

  explicit ColumnCheck(const ColumnSections& column)
      : starts_(column.stream.starts),
        bits_(column.stream.bits, column.stream.far_bits),
        codec_(column.codec),
        present_(column.stream.bits.end) {}

  explicit operator bool() const { return present_; }

  // Returns the number of its rows.
  u32 read_group(u64 g) { return starts_.read_row_starts(g, bits_), starts_.size; }

  // Row j of the group must have an edge.
  EDGEPACK_HD ColumnRow check_row(u32 j, u32 degree) {
    u64 start = starts_.numbers[j], end = starts_.numbers[j + 1];
    auto inlined_require = [](bool holds, const char* what) { require(holds, what); };
    return codec_.visit([&](const auto& codec) { return codec.check(bits_, start, end, degree, inlined_require); });
  }

  EDGEPACK_HD bool known_zero(ColumnRow row) const {
    return codec_.visit([&](const auto& codec) { return codec.known_zero(row); });
  }

  EDGEPACK_HD Cursor cursor(ColumnRow row) { return {codec_, bits_, row}; }

 private:
  AscendingCheck starts_;
  WindowPair bits_;
  const ColumnCodec codec_;
  bool present_;
};

// A hint needs no check, since a search that it leads astray still ends within the row.
class OrderCheck {
 public:
  OrderCheck(const StreamSections& order, const OrderCodec& codec)
      : starts_(order.starts), bits_(order.bits), codec_(codec.held.first) {}

  void check_group(u64 g, const u32* degrees) {
    starts_.read_row_starts(g, bits_);
    for (u32 j = 0; j < starts_.size; ++j)
      if (degrees[j]) check_row(starts_.numbers[j] + codec_.header_width, starts_.numbers[j + 1], degrees[j]);
  }

 private:
  void check_row(u64 at, u64 end, u32 degree) {
    u32 width = Permutation::entry_width(degree);
    require(at + u64{degree} * (width + codec_.hint_width(degree)) <= end, "a row of a column runs past its end");
    for (u32 left = degree, some; left; left -= some, at += some * width) {
      some = lesser(left, kGroup);
      u64 seen = bits_.seek(at);
      each_field(bits_.words, seen, width, some,
                 [&](u64 entry) { require(entry < degree, "a place in time order is not in the list"); });
    }
  }

  AscendingCheck starts_;
  Window bits_;
  const Permutation codec_;
};

// A draw searches the sums for a point below their total, and trusts `zeros` for how many edges it can take.
constexpr const char* kWrongWeights = "the sums of a row's weights fall, or its zero weights are miscounted";

void check_positive_weights(ColumnCheck::Cursor sums, u32 degree) {
  u64 last = 0;
  sums.take(degree, [&](u64 sum) { require(std::exchange(last, sum) < sum, kWrongWeights); });
}

void check_weights_and_zeros(ColumnCheck::Cursor sums, ColumnCheck::Cursor zeros, u32 degree) {
  for (u64 some, last = 0, counted = 0; degree; degree -= some) {
    u64 counts[kGroup], *out = counts, *in = counts;
    some = lesser(degree, kGroup);
    sums.take(some, [&](u64 sum) {
      require(last <= sum, kWrongWeights);
      *out++ = counted += std::exchange(last, sum) == sum;
    });
    zeros.take(some, [&](u64 count) { require(count == *in++, kWrongWeights); });
  }
}

class DegreeStatistics {
 public:
  void add(const u32* degrees, u32 size) {
    u64 sum = 0;
    u32 largest = 0;
    for (u32 j = 0; j < size; ++j) sum += degrees[j], largest = std::max(largest, degrees[j]);
    found_.sum += sum, found_.largest = std::max<u64>(found_.largest, largest);
    for (u32 j = 0; j < size; ++j) ++counts_[63 - __builtin_clzll(2 * u64{degrees[j]} + 1)][j % kLanes];
  }

  Degrees total() const {
    Degrees total = found_;
    for (u32 bits = 0; bits <= 32; ++bits)
      for (u64 count : counts_[bits]) total.histogram[bits] += count;
    return total;
  }

 private:
  // Neighbouring rows have like degrees, so with one counter for each size, every increment would wait for the last.
  static constexpr u32 kLanes = 4;

  Degrees found_{};
  u64 counts_[33][kLanes] = {};
};

template <class Check>
void each_group(u64 begin, u64 end, const char* item, Check check) {
  try {
    for (; begin < end; ++begin) check(begin);
  } catch (const Fault& fault) {
    throw std::invalid_argument(std::string(fault.what) + ", in the 64 " + item + " from " +
                                std::to_string(begin * kGroup));
  }
}

}  // namespace

void check_ascending(const AscendingSections& numbers, u64 begin, u64 end, u64 highest) {
  AscendingCheck group(numbers);
  each_group(begin, end, "entries", [&](u64 g) {
    at_best_speed([&] { group.read(g); });
    require(group.numbers[group.size - 1] <= highest, "a number is out of range");
  });
}

Degrees check_rows(const RelationSections& relation, u64 begin, u64 end) {
  DegreeStatistics statistics;
  const StreamSections& listed = relation.lists;
  UncheckedLists lists(listed.starts, listed.bits, listed.far_bits, relation.targets, relation.sparse);
  OrderCheck order(relation.order, relation.order_codec);
  ColumnCheck weights(relation.weights), zeros(relation.zeros), weight_codes(relation.weight_codes),
      times(relation.times), edge_ids(relation.edge_ids);
  each_group(begin, end, "rows", [&](u64 g) {
    u32 degrees[kGroup], size = lists.check_group(relation.list_codec, g, degrees);
    statistics.add(degrees, size);
    auto each_row = [&](ColumnCheck& column, auto check) {
      if (!column) return;
      at_best_speed([&] {
        column.read_group(g);
        for (u32 j = 0; j < size; ++j)
          if (degrees[j]) check(column.cursor(column.check_row(j, degrees[j])), j, degrees[j]);
      });
    };
    if (zeros) zeros.read_group(g);
    each_row(weights, [&](auto sums, u32 j, u32 degree) {
      ColumnRow counts = zeros ? zeros.check_row(j, degree) : ColumnRow{};
      if (!zeros || zeros.known_zero(counts)) return check_positive_weights(sums, degree);
      check_weights_and_zeros(sums, zeros.cursor(counts), degree);
    });
    // No access depends on a time or on a weight's code, so none is decoded.
    for (ColumnCheck* column : {&times, &weight_codes}) each_row(*column, [](auto, u32, u32) {});
    if (relation.order.bits.end) at_best_speed([&] { order.check_group(g, degrees); });
    each_row(edge_ids, [&](auto ids, u32, u32 degree) {
      if (!relation.anchored)
        ids.take(degree, [&](u64 id) { require(id < relation.inputs, "an edge id is too large"); });
    });
  });
  return statistics.total();
}

void check_sequence_rows(const ColumnSections& column, u64 size, u64 begin, u64 end) {
  ColumnCheck sequence(column);
  each_group(begin, end, "rows", [&](u64 g) {
    for (u32 j = 0, rows = sequence.read_group(g); j < rows; ++j)
      sequence.check_row(j, lesser<u64>(size - (g * kGroup + j) * kBlock, kBlock));
  });
}

u64 first_misplaced_name(const i64* offsets, u64 count, const unsigned char* text) noexcept {
  std::string_view before;
  for (u64 i = 0; i < count; ++i) {
    std::string_view name(reinterpret_cast<const char*>(text) + offsets[i], offsets[i + 1] - offsets[i]);
    if ((i && name <= before) || (!name.empty() && (name[0] & 0xc0) == 0x80)) return i;
    before = name;
  }
  return count;
}

}  // namespace edgepack::cpu
