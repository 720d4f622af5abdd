// Decodes whole blocks of an Elias-Fano list with vectors. Where there are none, a cursor serves; see cpu/lists.h.
#pragma once

#include "table/codecs/elias_fano_blocks.h"

#if defined(__AVX2__)
#include <immintrin.h>

namespace edgepack::cpu {

// Writes the place of each of the first `count` set bits of the unary part at bit `at`, and up to 31 more numbers.
EDGEPACK_HD void list_ones(const u64* bits, u64 at, u32 count, u32* places) {
#if defined(__AVX512F__)
  __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  for (u32 found = 0; found < count; at += 32) {
    u32 ones = peek(bits, at);
    for (u32 half : {ones & 0xffff, ones >> 16}) {
      _mm512_storeu_si512(places + found, _mm512_maskz_compress_epi32(half, lanes));
      found += count_ones(half), lanes = _mm512_add_epi32(lanes, _mm512_set1_epi32(16));
    }
  }
#else
  each_high_part(bits, at, 0, count, [&](u32 j, u32 high) { places[j] = high + j; });
#endif
}

// Writes up to 7 numbers past the `count` that are asked for.
inline void decode_run(const EliasFanoBlocks& codec, const u64* bits, Row row, u32 i, u32 count, u32* out) {
  constexpr u32 kWidest = 25;  // Eight low parts of this width lie within one load, and each within two of its lanes.
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  for (u32 some; count; count -= some, i += some, out += some) {
    const EliasFanoBlocks::Entry block = codec.locate(bits, row, i);
    some = lesser(count, kBlock - block.rank);
    if (block.rank || block.low_width > kWidest) {
      auto write = [next = out](u32 neighbor) mutable { *next++ = neighbor; };
      codec.scan(bits, row, i, some, write);
      continue;
    }
    u32 places[kBlock + 32];
    list_ones(bits, block.highs_at, some - 1, places);
    const __m256i width = _mm256_set1_epi32(block.low_width), steps = _mm256_mullo_epi32(lanes, width);
    const __m256i mask = _mm256_set1_epi32(low_mask(block.low_width)), first = _mm256_set1_epi32(block.first);
    out[0] = block.first;
    for (u32 j = 0; j + 1 < some; j += 8) {
      u64 at = block.low_at + j * block.low_width;
      __m256i words =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(reinterpret_cast<const u32*>(bits) + at / 32));
      __m256i offsets = _mm256_add_epi32(steps, _mm256_set1_epi32(at % 32));
      __m256i word = _mm256_srli_epi32(offsets, 5), shift = _mm256_and_si256(offsets, _mm256_set1_epi32(31));
      __m256i lower = _mm256_srlv_epi32(_mm256_permutevar8x32_epi32(words, word), shift);
      __m256i next_word = _mm256_permutevar8x32_epi32(words, _mm256_add_epi32(word, _mm256_set1_epi32(1)));
      __m256i upper = _mm256_sllv_epi32(next_word, _mm256_sub_epi32(_mm256_set1_epi32(32), shift));
      __m256i ranks = _mm256_add_epi32(lanes, _mm256_set1_epi32(j));
      __m256i highs = _mm256_sub_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(places + j)), ranks);
      __m256i above_first = _mm256_sllv_epi32(highs, width) | ((lower | upper) & mask);
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + 1 + j), _mm256_add_epi32(first, above_first));
    }
  }
}

}  // namespace edgepack::cpu

#endif
