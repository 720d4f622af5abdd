// Tells AddressSanitizer which bytes of our own pages nobody may touch. In any other build this does nothing.
#pragma once

#include "target.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace edgepack {

#if defined(__SANITIZE_ADDRESS__)

constexpr u64 kRedZone = 32;

// A low address is an offset in a layout that is only being measured.
inline void poison(u64 address, u64 nbytes) {
  if (address >> 46) __asan_poison_memory_region(reinterpret_cast<void*>(address), nbytes);
}
inline void unpoison(u64 address, u64 nbytes) {
  if (address >> 46) __asan_unpoison_memory_region(reinterpret_cast<void*>(address), nbytes);
}

#else

constexpr u64 kRedZone = 0;

inline void poison(u64, u64) {}
inline void unpoison(u64, u64) {}

#endif

}  // namespace edgepack
