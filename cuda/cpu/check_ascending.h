// Decodes an untrusted ascending sequence a group at a time, and checks it on the way.
#pragma once

#include "cpu/fault.h"
#include "cpu/window.h"
#include "table/ascending.h"

namespace edgepack::cpu {

struct AscendingSections {
  Section groups, differences;
  u64 size;  // How many numbers there are.
};

class AscendingCheck {
  static constexpr u32 kGroup = Ascending::kGroup;

 public:
  u64 numbers[kGroup + 1];  // The `size` numbers of the group, and then the next group's first, if there is one.
  u32 size;

  explicit AscendingCheck(const AscendingSections& sections)
      : groups_(sections.groups),
        differences_(sections.differences),
        total_(sections.size),
        last_start_(differences_.start()) {}

  // Returns whether another group follows.
  bool read(u64 g) {
    u64 at = groups_.seek(g * 8 * sizeof(Ascending::Group));
    const u64* entry = groups_.words + at / 64;
    Ascending::Group group{entry[0], entry[1]};
    size = lesser<u64>(total_ - g * kGroup, kGroup);
    require(group.width() <= 64, "a group's differences are wider than 64 bits");
    require(group.bit(0) >= last_start_ && group.bit(size) <= differences_.limit(),
            "a group's differences are misplaced");
    last_start_ = group.bit(0);

    at = differences_.seek(group.bit(0));
    require(field64(differences_.words, at, group.width()) == 0, kNotAscending);
    u64 *out = numbers, plain = group.first, last = numbers[0] = plain, rises = 0;
    each_field(differences_.words, at + group.width(), group.width(), size - 1, [&](u64 difference) {
      u64 number = ++plain + difference;
      rises += last < number;
      last = *++out = number;
    });
    bool more = (g + 1) * kGroup < total_;
    require(rises == size - 1 && (!more || last < (numbers[size] = entry[2])), kNotAscending);
    return more;
  }

  // Reads a group of a row index. Row j then lies in [numbers[j], numbers[j + 1]), within `bits`.
  void read_row_starts(u64 g, const Window& bits) {
    if (!read(g)) numbers[size] = bits.limit();
    require(bits.start() <= numbers[0] && numbers[size - 1] < numbers[size] && numbers[size] <= bits.limit(),
            "a row starts outside its section");
  }

 private:
  static constexpr const char* kNotAscending = "numbers that must ascend do not";

  Window groups_, differences_;
  u64 total_, last_start_;
};

}  // namespace edgepack::cpu
