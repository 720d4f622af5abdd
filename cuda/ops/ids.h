// A caller's vector of integers, read where it lies: any width, either sign, any stride.
#pragma once

#include "target.h"

namespace edgepack {

struct Ids {
  const char* data;
  i64 stride;  // The bytes from one integer to the next.
  u64 size;
  int width;  // The bytes of one integer. It is negative for a signed type.

  EDGEPACK_HD u64 operator[](u64 i) const {
    const char* p = data + static_cast<i64>(i) * stride;
    switch (width) {
      case 1:
        return as<std::uint8_t>(p);
      case -1:
        return as<std::int8_t>(p);
      case 2:
        return as<std::uint16_t>(p);
      case -2:
        return as<std::int16_t>(p);
      case 4:
        return as<u32>(p);
      case -4:
        return as<std::int32_t>(p);
      default:
        return as<u64>(p);
    }
  }

  template <class T>
  static EDGEPACK_HD u64 as(const char* p) {
    return static_cast<u64>(load(reinterpret_cast<const T*>(p)));
  }
};

}  // namespace edgepack
