// Gives each distinct name a code, in order of first appearance.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "ops/random.h"

namespace edgepack::cpu {

// Finding a name is a cache miss, so many are looked up together. Most names are short, and are compared in their slot.
class Interner {
 public:
  // Name i is text[offsets[i], offsets[i + 1]).
  std::vector<i64> offsets{0};
  std::vector<char> text;

  // Writes the code of each of `count` names. Returns false if there would be more names than codes.
  bool encode(const i64* starts, const char* bytes, u64 count, u32* codes) {
    for (u64 begin = 0; begin < count; begin += kAtOnce) {
      u32 size = lesser<u64>(count - begin, kAtOnce);
      if (known() + size >= kNone) return false;
      if (4 * (known() + size) > 3 * slots_.size()) grow();
      auto name = [&](u32 i) {
        return std::string_view(bytes + starts[begin + i], starts[begin + i + 1] - starts[begin + i]);
      };
      Slot wanted[kAtOnce];
      u64 homes[kAtOnce];
      for (u32 i = 0; i < size; ++i) homes[i] = home(wanted[i] = slot_for(name(i)));
      for (u32 i = 0; i < size; ++i) __builtin_prefetch(&slots_[homes[i]]), __builtin_prefetch(&slots_[next(homes[i])]);
      for (u32 i = 0; i < size; ++i)
        if (const Slot& found = slots_[homes[i]]; is_long(name(i)) && found.code != kNone)
          __builtin_prefetch(&offsets[found.code]);
      for (u32 i = 0; i < size; ++i)
        if (const Slot& found = slots_[homes[i]]; is_long(name(i)) && found.code != kNone)
          __builtin_prefetch(text.data() + offsets[found.code]);
      for (u32 i = 0; i < size; ++i) codes[begin + i] = find_or_add(name(i), wanted[i], homes[i]);
    }
    return true;
  }

  // No name can be encoded afterwards.
  void free_table() { std::vector<Slot>().swap(slots_); }

 private:
  static constexpr u32 kAtOnce = 256, kShort = 11;

  // A short name is here in full, with its length in the last byte. A longer one has a hash, and a length of 255.
  struct alignas(16) Slot {
    u64 head = 0;
    u32 tail = 0, code = kNone;
  };

  static bool is_long(std::string_view name) { return name.size() > kShort; }

  static Slot slot_for(std::string_view name) {
    if (is_long(name)) return {std::hash<std::string_view>{}(name), 255u << 24, kNone};
    char padded[kShort + 1] = {};
    std::copy(name.begin(), name.end(), padded);
    padded[kShort] = name.size();
    return {load(reinterpret_cast<const u64*>(padded)), load(reinterpret_cast<const u32*>(padded + 8)), kNone};
  }

  u64 known() const { return offsets.size() - 1; }
  u64 home(const Slot& slot) const { return Random{slot.head}[slot.tail].below64(slots_.size()); }
  u64 next(u64 at) const { return at + 1 == slots_.size() ? 0 : at + 1; }

  u32 find_or_add(std::string_view name, Slot wanted, u64 at) {
    for (; slots_[at].code != kNone; at = next(at)) {
      const Slot& slot = slots_[at];
      if (slot.head != wanted.head || slot.tail != wanted.tail) continue;
      if (!is_long(name) ||
          name == std::string_view(text.data() + offsets[slot.code], offsets[slot.code + 1] - offsets[slot.code]))
        return slot.code;
    }
    wanted.code = known();
    text.insert(text.end(), name.begin(), name.end());
    offsets.push_back(text.size());
    return (slots_[at] = wanted).code;
  }

  void grow() {
    std::vector<Slot> old(std::max<u64>(2 * slots_.size(), 4 * kAtOnce));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.code == kNone) continue;
      u64 at = home(slot);
      while (slots_[at].code != kNone) at = next(at);
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_;
};

}  // namespace edgepack::cpu
