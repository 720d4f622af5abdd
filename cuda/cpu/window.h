// Reads a section of an image that may be anywhere, or still on its way, through a window that slides over it.
#pragma once

#include <stdexcept>

#include "table/bits.h"

namespace edgepack::cpu {

struct Section {
  // Points `words` at `count` words or more from `first` on, which last until the next call. Returns how many there
  // are, or 0 if it failed.
  u64 (*fetch)(void* context, u64 first, u64 count, const u64** words);
  void* context;
  u64 begin, end;  // The words that are loaded. They are all of them, unless only a range of rows is.
};

class Window {
 public:
  // This many words hold 64 fields of up to 120 bits, and the padding that a read may run into.
  static constexpr u64 kReach = 128;

  const u64* words = nullptr;

  explicit Window(const Section& section) : section_(section) {}

  // The bits between which a stream must lie. Reads that start there stay within the section.
  u64 start() const { return 64 * section_.begin; }
  u64 limit() const { return 64 * (section_.end - kPaddingWords); }

  // Makes `words` hold kReach words from that of `bit` on, or all that the section has. Returns where `bit` is there.
  u64 seek(u64 bit) {
    if (__builtin_expect(bit - begin_ >= seekable_, 0)) move(bit / 64);
    return bit - begin_;
  }

 private:
  __attribute__((noinline)) void move(u64 first) {
    u64 rest = section_.end - first, count = section_.fetch(section_.context, first, lesser(rest, kReach), &words);
    if (!count) throw std::runtime_error("a section could not be read");
    begin_ = 64 * first;
    seekable_ = 64 * (count < rest ? count - kReach + 1 : rest);
  }

  Section section_;
  u64 begin_ = 0, seekable_ = 0;
};

// A source for a column codec, which reads a long row's directory through the second window.
class WindowPair : public Window {
 public:
  WindowPair(const Section& near, const Section& far) : Window(near), far_(far) {}

  Window& near() { return *this; }
  Window& far() { return far_; }

 private:
  Window far_;
};

}  // namespace edgepack::cpu
