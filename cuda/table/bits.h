// Reading a little-endian stream of bits. A stream ends in kPaddingWords of zeros, so reads may overrun it.
#pragma once

#include "target.h"

#if defined(__BMI2__) && !defined(__CUDACC__)
#include <immintrin.h>
#define EDGEPACK_BMI2
#endif

namespace edgepack {

// This covers the widest read: four words from the one in which the stream ends.
constexpr u32 kPaddingWords = 4;

EDGEPACK_HD u64 low_mask(u32 width) { return (u64{1} << width) - 1; }  // width < 64

// The 64 bits from `shift` on of two adjacent words.
EDGEPACK_HD u64 straddle(u64 first, u64 second, u32 shift) { return first >> shift | (second << 1) << (63 - shift); }

// The 64 bits that start at bit `at`.
EDGEPACK_HD u64 window(const u64* words, u64 at) {
  const u64* p = words + (at >> 6);
  return straddle(load(p), load(p + 1), at & 63);
}

constexpr u32 kPeekBits = 56;

// At least kPeekBits bits from `at` on. A CPU gets them in one unaligned load.
EDGEPACK_HD u64 peek(const u64* words, u64 at) {
#if defined(__CUDA_ARCH__)
  return window(words, at);
#else
  u64 bytes;
  std::memcpy(&bytes, reinterpret_cast<const char*>(words) + (at >> 3), sizeof bytes);
  return bytes >> (at & 7);
#endif
}

// A field of up to 32 bits.
EDGEPACK_HD u32 field32(const u64* words, u64 at, u32 width) {
#if defined(__CUDA_ARCH__)
  const u32* p = reinterpret_cast<const u32*>(words) + (at >> 5);
  return __funnelshift_r(load(p), load(p + 1), at & 31) & low_mask(width);
#else
  return peek(words, at) & low_mask(width);
#endif
}

// A field of up to 64 bits.
EDGEPACK_HD u64 field64(const u64* words, u64 at, u32 width) {
#if defined(EDGEPACK_BMI2)
  return _bzhi_u64(window(words, at), width);
#else
  return window(words, at) & (width < 64 ? low_mask(width) : ~u64{0});
#endif
}

// Calls visit(field) for `count` adjacent fields of up to 64 bits, from bit `at` on.
template <class Visit>
EDGEPACK_HD void each_field(const u64* words, u64 at, u32 width, u32 count, Visit visit) {
  if (width <= kPeekBits) {
#if !defined(__CUDACC__)
#pragma GCC unroll 2
#endif
    for (u32 i = 0; i < count; ++i, at += width) visit(peek(words, at) & low_mask(width));
  } else {
    for (u32 i = 0; i < count; ++i, at += width) visit(field64(words, at, width));
  }
}

constexpr u64 kCacheLineBits = 512;

// A GPU hides the wait for memory behind its other threads, so there this does nothing. Whatever calls it must be
// inlined by force too, since the compiler may drop a call to a function that only prefetches.
EDGEPACK_HD void prefetch_bit([[maybe_unused]] const u64* words, [[maybe_unused]] u64 at) {
#if !defined(__CUDA_ARCH__)
  __builtin_prefetch(reinterpret_cast<const char*>(words) + (at >> 3));
#endif
}

// Fetches what reading a field will load. One load in eight straddles two cache lines, and a second line that was not
// fetched would cost more than all the rest.
EDGEPACK_HD void prefetch_field(const u64* words, u64 at) {
  prefetch_bit(words, at);
  prefetch_bit(words, at + 64);
}

// Reads an exponential Golomb number at `at` and moves past it: z zeros, a one, then z + order bits.
EDGEPACK_HD u64 read_golomb(const u64* words, u64& at, u32 order) {
  u64 bits = window(words, at);
  u32 zeros = trailing_zeros(bits), width = zeros + order, length = zeros + 1 + width;
  bits = length <= 64 ? bits >> zeros >> 1 : window(words, at + zeros + 1);
  at += length;
  return (bits & low_mask(width)) + (low_mask(zeros) << order);
}

#if !defined(__CUDA_ARCH__)
struct ByteSelect {
  std::uint8_t position[256][8] = {};
  constexpr ByteSelect() {
    for (int byte = 0; byte < 256; ++byte)
      for (int bit = 0, rank = 0; bit < 8; ++bit)
        if (byte >> bit & 1) position[byte][rank++] = bit;
  }
};
inline constexpr ByteSelect kByteSelect;
#endif

// Whether select_one is harmless where there is no such one, so that a caller need not branch to avoid it.
#if defined(EDGEPACK_BMI2)
constexpr bool kSelectsAnyRank = true;
#else
constexpr bool kSelectsAnyRank = false;
#endif

// The position of the one that has `rank` ones below it.
EDGEPACK_HD u32 select_one(u64 word, u32 rank) {
#if defined(__CUDA_ARCH__)
  u32 bits = static_cast<u32>(word), at = 0, ones = __popc(bits);
  if (rank >= ones) rank -= ones, bits = word >> 32, at = 32;
  for (u32 half = 16; half; half >>= 1) {
    ones = __popc(bits & ((1u << half) - 1));
    if (rank >= ones) rank -= ones, bits >>= half, at += half;
  }
  return at;
#elif defined(EDGEPACK_BMI2)
  return _tzcnt_u64(_pdep_u64(u64{1} << rank % 64, word));
#else
  // Running counts of all eight bytes at once find the byte; a table finishes.
  constexpr u64 kEach = 0x0101010101010101;
  u64 counts = word - (word >> 1 & 0x55 * kEach);
  counts = (counts & 0x33 * kEach) + (counts >> 2 & 0x33 * kEach);
  counts = ((counts + (counts >> 4)) & 0x0f * kEach) * kEach;
  u32 at = 8 * count_ones(((rank * kEach | 0x80 * kEach) - counts) & 0x80 * kEach);
  return at + kByteSelect.position[word >> at & 0xff][rank - (counts << 8 >> at & 0xff)];
#endif
}

// The first i in [begin, end) for which `holds(i)` is false, where it is true up to there and false after.
template <class T, class Predicate>
EDGEPACK_HD T partition_point(T begin, T end, Predicate holds) {
  // The number of rounds depends only on the size, so a CPU need not guess at the outcome of any.
  for (T size = end - begin; size; size /= 2) begin += blend<T>(holds(begin + size / 2), size - size / 2, 0);
  return begin;
}

// The same over [0, size), where the answer is likely to be `guess`. It costs the logarithm of the guess's error.
template <class Predicate>
EDGEPACK_HD u32 partition_point_near(u32 guess, u32 size, Predicate holds) {
  u32 begin = 0, end = size;
  for (u64 probe = lesser(guess, size - 1), reach = 1; begin < end; reach *= 2) {
    if (holds(probe))
      begin = probe + 1;
    else
      end = probe;
    // The probes gallop away from the guess until the answer lies between two of them, and then they bisect.
    probe = end == size  ? lesser<u64>(begin + reach, size) - 1
            : begin == 0 ? end - lesser<u64>(reach, end)
                         : begin + (end - begin) / 2;
  }
  return begin;
}

}  // namespace edgepack
