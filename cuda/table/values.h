// The codecs of a feature row. Each moves it a unit at a time: `read` only loads and `decode` only computes, so
// that a thread can have several units in flight. A `Stored` of zeros decodes to zeros.
#pragma once

#include "target.h"

namespace edgepack {

#if defined(__CUDA_ARCH__)
using Bytes16 = ulonglong2;
#else
struct alignas(16) Bytes16 {
  u64 x, y;
};
#endif

template <u32 N>
struct alignas(4 * N) Floats {
  float values[N];
};

template <class T>
struct Verbatim {
  using Stored = T;
  using Unit = T;

  static EDGEPACK_HD T read(const char* row, u32 j) { return load(reinterpret_cast<const T*>(row) + j); }
  static EDGEPACK_HD T decode(T stored) { return stored; }
};

// The conversion is exact, and has no branch, so that it vectorises. No operand is subnormal, which a CPU may be told
// to flush.
struct Float16 {
  static EDGEPACK_HD float widen(u32 half) {
    u32 exponent = half & 0x7c00, huge = 0u - (exponent == 0x7c00), tiny = 0u - (exponent == 0);
    u32 bits = ((half & 0x7fff) << 13) + (112 << 23) + (huge & 112 << 23);
    bits = (bits & ~tiny) | (bit_cast<u32>(bit_cast<float>((bits + (1 << 23)) & tiny) - 0x1p-14f) & tiny);
    return bit_cast<float>(bits | (half & 0x8000) << 16);
  }
};

struct Bfloat16 {
  static EDGEPACK_HD float widen(u32 half) { return bit_cast<float>(half << 16); }
};

template <class Format, u32 N>
struct Halves {
  using Stored = std::conditional_t<N == 4, u64, std::uint16_t>;
  using Unit = Floats<N>;

  static EDGEPACK_HD Stored read(const char* row, u32 j) { return Verbatim<Stored>::read(row, j); }
  static EDGEPACK_HD Unit decode(Stored stored) {
    Unit unit;
    for (u32 k = 0; k < N; ++k) unit.values[k] = Format::widen(stored >> 16 * k & 0xffff);
    return unit;
  }
};

// A float32 scale, then a signed byte for each value. Decoding is one product and no sum, which a compiler cannot
// fuse, so every target rounds alike.
template <u32 N>
struct Scaled {
  using Codes = std::conditional_t<N == 4, u32, std::uint8_t>;
  using Unit = Floats<N>;
  struct Stored {
    float scale;
    Codes codes;
  };

  static EDGEPACK_HD Stored read(const char* row, u32 j) {
    return {Verbatim<float>::read(row, 0), Verbatim<Codes>::read(row + sizeof(float), j)};
  }
  static EDGEPACK_HD Unit decode(Stored stored) {
    Unit unit;
    for (u32 k = 0; k < N; ++k) unit.values[k] = stored.scale * static_cast<std::int8_t>(stored.codes >> 8 * k);
    return unit;
  }
};

}  // namespace edgepack
