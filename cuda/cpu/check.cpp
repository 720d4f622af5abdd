#include "cpu/check.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace edgepack::cpu {
namespace {

constexpr u32 kGroup = Ascending::kGroup;

struct Fault {
  const char* what;
};

EDGEPACK_HD void require(bool holds, const char* what) {
  if (__builtin_expect(!holds, 0)) throw Fault{what};
}

// Nearly all the work is shifts and masks of varying width, for which BMI2 has cheaper instructions.
#if defined(__x86_64__)
template <class Work>
__attribute__((target("bmi,bmi2"), flatten, noinline)) void with_bmi2(const Work& work) {
  work();
}

template <class Work>
void at_best_speed(const Work& work) {
  __builtin_cpu_supports("bmi2") ? with_bmi2(work) : work();
}
#else
template <class Work>
void at_best_speed(const Work& work) {
  work();
}
#endif

constexpr u32 kPeek = 56;

// At least kPeek bits from `at` on, in one load.
EDGEPACK_HD u64 peek(const u64* words, u64 at) {
  u64 bytes;
  std::memcpy(&bytes, reinterpret_cast<const char*>(words) + (at >> 3), sizeof bytes);
  return bytes >> (at & 7);
}

// visit(field) for `count` fields from bit `at` on.
template <class Visit>
EDGEPACK_HD void each_field(const u64* words, u64 at, u32 width, u32 count, Visit visit) {
  if (width <= kPeek) {
#pragma GCC unroll 2
    for (u32 i = 0; i < count; ++i, at += width) visit(peek(words, at) & low_mask(width));
  } else {
    for (u32 i = 0; i < count; ++i, at += width) visit(field64(words, at, width));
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
    require(field64(differences_.words, at, group.width()) == 0, kFalls);
    u64 *out = numbers, plain = group.first, last = numbers[0] = plain, rises = 0;
    each_field(differences_.words, at + group.width(), group.width(), size - 1, [&](u64 difference) {
      u64 number = ++plain + difference;
      rises += last < number;
      last = *++out = number;
    });
    bool more = (g + 1) * kGroup < total_;
    require(rises == size - 1 && (!more || last < (numbers[size] = entry[2])), kFalls);
    return more;
  }

  // As a row index: row j then lies in [numbers[j], numbers[j + 1]), within `bits`.
  void read_rows(u64 g, const Window& bits) {
    if (!read(g)) numbers[size] = bits.limit();
    require(numbers[size - 1] < numbers[size] && numbers[size] <= bits.limit(), "a row starts outside its section");
  }

 private:
  static constexpr const char* kFalls = "numbers that must ascend do not";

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
  static constexpr u32 kMostUnary = 192;

  // Where this passes, read_golomb finds the same.
  static EDGEPACK_HD u32 golomb(const u64* words, u64& at, u64 stop, u32 order) {
    u32 zeros = trailing_zeros(peek(words, at) | u64{1} << kPeek), width = zeros + order;
    require(width <= 32, "a number in a list's header has over 32 bits");
    u64 number = (peek(words, at + zeros + 1) & low_mask(width)) + (low_mask(zeros) << order);
    at += zeros + 1 + width;
    require(number <= kNone && at <= stop, kOverrun);
    return number;
  }

  EDGEPACK_HD u32 row(u32 index, u64 start, u64 end) {
    u64 at = bits_.seek(start), stop = at + (end - start);
    const u64* words = bits_.words;
    u32 degree = golomb(words, at, stop, coding_.degree_order);
    if (degree > kBlock) {
      u32 offset_width = field32(words, at, kOffsetWidthBits);
      at_best_speed([=] { long_row(degree, offset_width, end - (stop - at) + kOffsetWidthBits, end); });
    } else if (degree) {
      u32 first = golomb(words, at, stop, coding_.first_order);
      if (coding_.relative) first = index + (first >> 1 ^ (0 - (first & 1)));
      require(first < targets_, kStranger);
      if (degree > 1) block(words, at + kLowWidthBits, stop, first, field32(words, at, kLowWidthBits), degree - 1);
    }
    return degree;
  }

  void long_row(u32 degree, u32 offset_width, u64 start, u64 end) {
    require(offset_width <= kPeek, "a list's offsets are too wide");
    u64 blocks = (u64{degree} + kBlock - 1) / kBlock, line_width = coding_.index_width + kLowWidthBits + offset_width;
    require(start + blocks * line_width <= end, kOverrun);
    // A directory that is not within reach has a window of its own, so that neither moves back.
    constexpr u32 kLines = 64;
    Window& directory = blocks > kLines ? hub_bits_ : bits_;

    for (u64 b = 0; b < blocks;) {
      u32 firsts[kLines + 1], low_widths[kLines + 1], count = lesser<u64>(blocks - b, kLines);
      u64 starts[kLines + 1], at = directory.seek(start + b * line_width);
      starts[count] = end;
      for (u32 i = 0; i < count + (b + count < blocks); ++i, at += line_width) {
        firsts[i] = field32(directory.words, at, coding_.index_width);
        low_widths[i] = field32(directory.words, at + coding_.index_width, kLowWidthBits);
        starts[i] = start + (peek(directory.words, at + coding_.index_width + kLowWidthBits) & low_mask(offset_width));
      }
      for (u32 i = 0; i < count; ++i, ++b) {
        bool placed = start + blocks * line_width <= starts[i] && starts[i] <= starts[i + 1] && starts[i + 1] <= end;
        require(placed, "a block of a list is misplaced");
        require(firsts[i] < targets_, kStranger);
        if (u32 rest = lesser<u64>(degree - b * kBlock, kBlock) - 1) {
          at = bits_.seek(starts[i]);
          block(bits_.words, at, at + (starts[i + 1] - starts[i]), firsts[i], low_widths[i], rest);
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
      require(floor + field32(words, at + j * low_width, low_width) < targets_, kStranger);
      may_pass &= j != 0;
      j -= may_pass;
    } while (may_pass & peek(words, highs + high + j));
  }

  // Whether a unary part of `ones` entries ends just at `stop`, as it does unless padding follows.
  static EDGEPACK_HD bool fills(const u64* words, u64 at, u64 stop, u32 ones) {
    if (stop - at > kMostUnary) return false;
    for (; stop - at > kPeek; at += kPeek) ones -= count_ones(peek(words, at) & low_mask(kPeek));
    u64 last = peek(words, at) << (64 - (stop - at));
    return ones == count_ones(last) && last >> 63;
  }

  static __attribute__((noinline)) u64 unary_end(const u64* words, u64 at, u64 stop, u32 ones) {
    for (u64 end = lesser(stop, at + kMostUnary); at < end; ++at)
      if ((ones -= peek(words, at) & 1) == 0) return at + 1;
    throw Fault{"a block of a list lacks entries"};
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

  bool row_is_zero() const { return width_ == 0 && least_ == 0; }

  // visit(value) for the row's next `count` values.
  template <class Visit>
  EDGEPACK_HD void take(u32 count, Visit visit) {
    for (u32 some; count; count -= some, next_ += some * width_) {
      some = lesser(count, kGroup);
      u64 at = bits_.seek(next_), least = least_, step = coding_.step;
      if (step == 1)
        each_field(bits_.words, at, width_, some, [&](u64 excess) { visit(least + excess); });
      else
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
  column.take(degree, [&](u64 value) { require(value < bound, what); });
}

// A draw searches the sums for a point below their total, and counts on `zeros` for how many edges it can take.
void check_weights(ColumnCheck& weights, ColumnCheck& zeros, u32 degree) {
  constexpr const char* kWrong = "the sums of a row's weights fall, or its zero weights are miscounted";
  u64 last = 0;
  if (!zeros || zeros.row_is_zero())
    return weights.take(degree, [&](u64 sum) { require(std::exchange(last, sum) < sum, kWrong); });
  for (u64 some, counted = 0; degree; degree -= some) {
    u64 counts[kGroup], *out = counts, *in = counts;
    some = lesser(degree, kGroup);
    weights.take(some, [&](u64 sum) {
      require(last <= sum, kWrong);
      *out++ = counted += std::exchange(last, sum) == sum;
    });
    zeros.take(some, [&](u64 count) { require(count == *in++, kWrong); });
  }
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
    at_best_speed([&] { group.read(g); });
    require(group.numbers[group.size - 1] <= highest, "a number is out of range");
  });
}

Degrees check_rows(const RelationSections& relation, u64 begin, u64 end) {
  Degrees found{};
  ListCheck lists(relation);
  ColumnCheck weights(relation.weights), zeros(relation.zeros), times(relation.times), order(relation.order),
      edge_ids(relation.edge_ids);
  each_group(begin, end, "rows", [&](u64 g) {
    u32 degrees[kGroup], size;
    at_best_speed([&] { size = lists.check(g, degrees); });
    for (u32 j = 0; j < size; ++j) {
      found.sum += degrees[j];
      found.largest = std::max<u64>(found.largest, degrees[j]);
      ++found.histogram[63 - __builtin_clzll(2 * u64{degrees[j]} + 1)];
    }
    auto each_row = [&](ColumnCheck& column, auto check) {
      if (!column) return;
      at_best_speed([&] {
        column.read_group(g);
        for (u32 j = 0; j < size; ++j)
          if (degrees[j]) column.open(j, degrees[j]), check(j, degrees[j]);
      });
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
