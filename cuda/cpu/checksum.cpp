#include "cpu/checksum.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#endif

namespace edgepack::cpu {
namespace {

constexpr u32 kPolynomial = 0x82f63b78;  // Bit 31 stands for 1, and bit 0 for x^31.

constexpr u32 times_x(u32 crc) { return crc >> 1 ^ (crc & 1 ? kPolynomial : 0); }

constexpr u32 product(u32 a, u32 b) {
  u32 sum = 0;
  for (; a; a <<= 1, b = times_x(b)) sum ^= a >> 31 ? b : 0;
  return sum;
}

// What a remainder is multiplied by when `bytes` more follow it. `bytes` is a power of two.
constexpr u32 shift(u64 bytes) {
  u32 power = 1u << (31 - 8);
  for (; bytes > 1; bytes /= 2) power = product(power, power);
  return power;
}

struct ByteTable {
  u32 remainder[256] = {};
  constexpr ByteTable() {
    for (u32 byte = 0; byte < 256; ++byte) remainder[byte] = product(byte, shift(1));
  }
};
constexpr ByteTable kBytes;

u32 add_byte(u32 crc, unsigned char byte) { return crc >> 8 ^ kBytes.remainder[(crc ^ byte) & 0xff]; }

u32 add_word(u32 crc, const unsigned char* bytes) {
#if defined(__x86_64__)
  u64 word;
  std::memcpy(&word, bytes, sizeof word);
  return _mm_crc32_u64(crc, word);
#else
  for (int i = 0; i < 8; ++i) crc = add_byte(crc, bytes[i]);
  return crc;
#endif
}

}  // namespace

u32 crc32c(const unsigned char* bytes, u64 size) noexcept {
  // A step waits for the one before, so four segments are summed side by side and then joined.
  constexpr u64 kLanes = 4, kSegment = 16 << 10;
  constexpr u32 kShift = shift(kSegment);
  u32 crc = ~0u;
  for (; size >= kLanes * kSegment; size -= kLanes * kSegment, bytes += kLanes * kSegment) {
    u32 lanes[kLanes] = {crc};
    for (u64 at = 0; at < kSegment; at += 8)
      for (u64 lane = 0; lane < kLanes; ++lane) lanes[lane] = add_word(lanes[lane], bytes + lane * kSegment + at);
    crc = 0;
    for (u32 lane : lanes) crc = product(kShift, crc) ^ lane;
  }
  for (; size >= 8; size -= 8, bytes += 8) crc = add_word(crc, bytes);
  while (size--) crc = add_byte(crc, *bytes++);
  return ~crc;
}

}  // namespace edgepack::cpu
