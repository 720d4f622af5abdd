#include "cpu/check.h"

#include <algorithm>
#include <string>
#include <string_view>

namespace edgepack::cpu {
namespace {

constexpr u32 kGroup = Ascending::kGroup;

struct Fault {
  const char* what;
};

EDGEPACK_HD void require(bool holds, const char* what) {
  if (__builtin_expect(!holds, 0)) throw Fault{what};
}

// visit(field) for `count` fields from bit `at` on.
template <class Visit>
EDGEPACK_HD void each_field(const u64* words, u64 at, u32 width, u32 count, Visit visit) {
  if (width <= 57) {  // One load holds it, wherever it starts in a byte.
    for (u64 mask = low_mask(width); count--; at += width) {
      u64 bytes;
      std::memcpy(&bytes, reinterpret_cast<const char*>(words) + (at >> 3), sizeof bytes);
      visit(bytes >> (at & 7) & mask);
    }
  } else {
    for (; count--; at += width) visit(field64(words, at, width));
  }
}

class AscendingCheck {
 public:
  u64 numbers[kGroup + 1];  // A group's, and then the next one's first, if there is any.
  u32 size;

  explicit AscendingCheck(const AscendingSections& sections)
      : groups_(sections.groups), differences_(sections.differences), total_(sections.size) {}

  // Returns whether another group follows.
  bool read(u64 g) {
    u64 at = groups_.seek(g * 8 * sizeof(Ascending::Group));
    const u64* entry = groups_.words + at / 64;
    Ascending::Group group{entry[0], entry[1]};
    size = lesser<u64>(total_ - g * kGroup, kGroup);
    require(group.width() <= 64, "a group's differences are wider than 64 bits");
    require(group.bit(0) >= passed_ && group.bit(size) <= differences_.limit(), "a group's differences are misplaced");
    passed_ = group.bit(0);

    at = differences_.seek(group.bit(0));
    u64 *out = numbers, plain = group.first;
    each_field(differences_.words, at, group.width(), size, [&](u64 difference) { *out++ = plain++ + difference; });
    bool more = (g + 1) * kGroup < total_, ascends = numbers[0] == group.first;
    if (more) *out++ = entry[2];
    for (const u64* number = numbers + 1; number < out; ++number) ascends &= number[-1] < number[0];
    require(ascends, "numbers that must ascend do not");
    return more;
  }

  // As a row index: row j then lies in [numbers[j], numbers[j + 1]), within `bits`.
  void read_rows(u64 g, const Window& bits) {
    if (!read(g)) numbers[size] = bits.limit();
    require(numbers[size - 1] < numbers[size] && numbers[size] <= bits.limit(), "a row starts outside its section");
  }

 private:
  Window groups_, differences_;
  u64 total_, passed_ = 0;
};

// In here, `at` and `stop` count from a window's start. Nothing is read until it is known to start by `stop`.
class ListCheck {
 public:
  explicit ListCheck(const RelationSections& relation)
      : starts_(relation.starts),
        bits_(relation.bits),
        hub_bits_(relation.hub_bits),
        coding_(relation.coding),
        targets_(relation.targets) {}

  // Returns how many rows the group has.
  u32 check(u64 g, u32* degrees) {
    starts_.read_rows(g, bits_);
    for (u32 j = 0; j < starts_.size; ++j) degrees[j] = row(g * kGroup + j, starts_.numbers[j], starts_.numbers[j + 1]);
    return starts_.size;
  }

 private:
  static constexpr const char* kOverrun = "a list runs past its end";
  static constexpr const char* kStranger = "a neighbour is not one of the nodes";

  static EDGEPACK_HD u32 golomb(const u64* words, u64& at, u64 stop, u32 order) {
    u64 bits = window(words, at);
    require(bits && trailing_zeros(bits) + order <= 32, "a number in a list's header has over 32 bits");
    u64 number = read_golomb(words, at, order);
    require(number <= kNone && at <= stop, kOverrun);
    return number;
  }

  EDGEPACK_HD u32 row(u32 index, u64 start, u64 end) {
    u64 at = bits_.seek(start), stop = at + (end - start);
    const u64* words = bits_.words;
    u32 degree = golomb(words, at, stop, coding_.degree_order);
    if (degree > kBlock) {
      long_row(degree, field32(words, at, kOffsetWidthBits), end - (stop - at) + kOffsetWidthBits, end);
    } else if (degree) {
      u32 first = golomb(words, at, stop, coding_.first_order);
      if (coding_.relative) first = index + (first >> 1 ^ (0 - (first & 1)));
      require(first < targets_, kStranger);
      if (degree > 1) block(words, at + kLowWidthBits, stop, first, field32(words, at, kLowWidthBits), degree - 1);
    }
    return degree;
  }

  void long_row(u32 degree, u32 offset_width, u64 start, u64 end) {
    struct Line {
      u64 offset;
      u32 first, low_width;
    } lines[64];
    require(offset_width <= 64 - kLowWidthBits, "a list's offsets are too wide");
    u64 blocks = (u64{degree} + kBlock - 1) / kBlock, line_width = coding_.index_width + kLowWidthBits + offset_width;
    u64 passed = start + blocks * line_width;
    require(passed <= end, kOverrun);
    Window& directory = blocks > std::size(lines) ? hub_bits_ : bits_;  // So that neither window moves back.

    for (u64 b = 0; b < blocks;) {
      u32 count = lesser<u64>(blocks - b, std::size(lines));
      u64 at = directory.seek(start + b * line_width);
      for (u32 i = 0; i < count; ++i, at += line_width) {
        u64 rest = window(directory.words, at + coding_.index_width);
        lines[i] = {rest >> kLowWidthBits & low_mask(offset_width), field32(directory.words, at, coding_.index_width),
                    static_cast<u32>(rest & low_mask(kLowWidthBits))};
      }
      for (u32 i = 0; i < count; ++i, ++b) {
        auto [offset, first, low_width] = lines[i];
        require(passed <= start + offset && start + offset <= end, "a block of a list is misplaced");
        require(first < targets_, kStranger);
        passed = start + offset;
        if (u32 rest = lesser<u64>(degree - b * kBlock, kBlock) - 1) {
          at = bits_.seek(passed);
          passed += block(bits_.words, at, at + (end - passed), first, low_width, rest) - at;
        }
      }
    }
  }

  // High parts cannot fall, so only the entries that share the last one need decoding. Returns where the block ends.
  EDGEPACK_HD u64 block(const u64* words, u64 at, u64 stop, u32 first, u32 low_width, u32 rest) const {
    u64 highs = at + rest * low_width;
    require(highs < stop, kOverrun);
    u64 unary[3] = {window(words, highs), window(words, highs + 64), window(words, highs + 128)};
    u32 before[3] = {0, count_ones(unary[0]), count_ones(unary[0]) + count_ones(unary[1])};
    require(before[2] + count_ones(unary[2]) >= rest, "a block of a list lacks entries");
    u32 j = rest - 1, word = (j >= before[1]) + (j >= before[2]);
    u64 high = 64 * word + select_one(unary[word], j - before[word]) - j, end = highs + high + rest;
    require(end <= stop, kOverrun);

    u64 floor = first + (high << low_width);
    u32 may_pass = floor + low_mask(low_width) >= targets_;
    do {
      require(floor + field32(words, at + j * low_width, low_width) < targets_, kStranger);
      may_pass &= j != 0;
      j -= may_pass;
    } while (may_pass & field32(words, highs + high + j, 1));
    return end;
  }

  AscendingCheck starts_;
  Window bits_, hub_bits_;
  const ListCoding coding_;
  const u64 targets_;
};

class ColumnCheck {
 public:
  explicit ColumnCheck(const ColumnSections& column)
      : starts_(column.starts), bits_(column.bits), coding_(column.coding), present_(column.bits.size) {}

  explicit operator bool() const { return present_; }

  void read_group(u64 g) { starts_.read_rows(g, bits_); }

  // Row j of the group, which has an edge.
  EDGEPACK_HD void open(u32 j, u32 degree) {
    u64 start = starts_.numbers[j], at = bits_.seek(start);
    width_ = field32(bits_.words, at, kValueWidthBits);
    next_ = start + kValueWidthBits + coding_.base_width;
    require(width_ <= 64, "a column's values are wider than 64 bits");
    require(next_ + u64{degree} * width_ <= starts_.numbers[j + 1], "a row of a column runs past its end");
    least_ = coding_.floor + coding_.step * field64(bits_.words, at + kValueWidthBits, coding_.base_width);
  }

  // visit(value) for the row's next `count` values.
  template <class Visit>
  EDGEPACK_HD void take(u32 count, Visit visit) {
    for (u32 some; count; count -= some, next_ += some * width_) {
      some = lesser(count, kGroup);
      u64 at = bits_.seek(next_), least = least_, step = coding_.step;
      each_field(bits_.words, at, width_, some, [&](u64 excess) { visit(least + step * excess); });
    }
  }

 private:
  AscendingCheck starts_;
  Window bits_;
  const ColumnCoding coding_;
  bool present_;
  u64 next_ = 0, least_ = 0;
  u32 width_ = 0;
};

void check_below(ColumnCheck& column, u32 degree, u64 bound, const char* what) {
  u64 largest = 0;
  column.take(degree, [&](u64 value) { largest = std::max(largest, value); });
  require(largest < bound, what);
}

// A draw searches the sums for a point below their total, and counts on `zeros` for how many edges it can take.
void check_weights(ColumnCheck& weights, ColumnCheck& zeros, u32 degree) {
  u64 last = 0, counted = 0, faults = 0;
  if (!zeros) {
    weights.take(degree, [&](u64 sum) { faults += sum <= last, last = sum; });
  } else {
    for (u32 some; degree; degree -= some) {
      u64 counts[kGroup], *out = counts, *in = counts;
      some = lesser(degree, kGroup);
      weights.take(some, [&](u64 sum) { faults += sum < last, *out++ = counted += sum == last, last = sum; });
      zeros.take(some, [&](u64 count) { faults += count != *in++; });
    }
  }
  require(!faults, "the sums of a row's weights fall, or its zero weights are miscounted");
}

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
    group.read(g);
    require(group.numbers[group.size - 1] <= highest, "a number is out of range");
  });
}

Degrees check_rows(const RelationSections& relation, u64 begin, u64 end) {
  Degrees found{};
  ListCheck lists(relation);
  ColumnCheck weights(relation.weights), zeros(relation.zeros), times(relation.times), order(relation.order),
      edge_ids(relation.edge_ids);
  each_group(begin, end, "rows", [&](u64 g) {
    u32 degrees[kGroup], size = lists.check(g, degrees);
    for (u32 j = 0; j < size; ++j) {
      found.sum += degrees[j];
      found.largest = std::max<u64>(found.largest, degrees[j]);
      ++found.histogram[63 - __builtin_clzll(2 * u64{degrees[j]} + 1)];
    }
    auto each_row = [&](ColumnCheck& column, auto check) {
      if (!column) return;
      column.read_group(g);
      for (u32 j = 0; j < size; ++j)
        if (degrees[j]) column.open(j, degrees[j]), check(j, degrees[j]);
    };
    if (zeros) zeros.read_group(g);
    each_row(weights, [&](u32 j, u32 degree) {
      if (zeros) zeros.open(j, degree);
      check_weights(weights, zeros, degree);
    });
    each_row(times, [](u32, u32) {});
    each_row(order,
             [&](u32, u32 degree) { check_below(order, degree, degree, "a place in time order is not in the list"); });
    each_row(edge_ids,
             [&](u32, u32 degree) { check_below(edge_ids, degree, relation.inputs, "an edge id is too large"); });
  });
  return found;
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
