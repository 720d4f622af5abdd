// Everything in which the two targets spell one operation differently.
#pragma once

#include "standard.h"

#if defined(__CUDACC__)
#define EDGEPACK_HD __host__ __device__ __forceinline__
#else
#define EDGEPACK_HD inline __attribute__((always_inline))
#endif

namespace edgepack {

using u32 = std::uint32_t;
using u64 = unsigned long long;  // The type that CUDA's 64-bit atomics take.
using i64 = long long;

// Not an index and not a position. Keys have no such value: every pattern is a key.
constexpr u32 kNone = ~0u;

template <class T>
EDGEPACK_HD T lesser(T a, T b) {
  return b < a ? b : a;
}

// Returns `holds ? a : b` for an unsigned type, in a form that a compiler does not turn into a branch.
template <class T>
EDGEPACK_HD T blend(bool holds, T a, T b) {
  return b ^ ((a ^ b) & (T{0} - holds));
}

template <class To, class From>
EDGEPACK_HD To bit_cast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

#if defined(__CUDA_ARCH__)

constexpr bool kOnGpu = true;

// Reads memory that no thread writes while the operation runs.
template <class T>
EDGEPACK_HD T load(const T* p) {
  return __ldg(p);
}
// Reads a word that other threads' atomics may be changing.
EDGEPACK_HD u64 atomic_load(const u64* p) { return __ldcg(p); }
EDGEPACK_HD u32 count_ones(u64 x) { return __popcll(x); }
EDGEPACK_HD u32 trailing_zeros(u64 x) { return __ffsll(x) - 1; }
EDGEPACK_HD u32 bit_width(u64 x) { return 64 - __clzll(x); }
EDGEPACK_HD u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

// Both look first, through L1, which spares most atomics on a hub. What is stale there can only cause one: their words
// only fall, or change once from `expected`.
template <class T>
EDGEPACK_HD void atomic_min(T* p, T value) {
  if (value < __ldca(p)) atomicMin(p, value);
}
// Returns what `*p` held.
EDGEPACK_HD u64 atomic_swap_if(u64* p, u64 expected, u64 value) {
  u64 old = __ldca(p);
  return old == expected ? atomicCAS(p, expected, value) : old;
}
// Leaves the smaller of `*p` and `value` there, and returns the larger.
EDGEPACK_HD u64 atomic_keep_smaller(u64* p, u64 value) {
  u64 old = __ldca(p);
  if (value < old) old = atomicMin(p, value);
  return old < value ? value : old;
}
template <class T>
EDGEPACK_HD void atomic_add(T* p, T value) {
  atomicAdd(p, value);
}

// Each is rounded once, to the nearest. ptxas would fuse a plain product and sum, which the CPU does not.
EDGEPACK_HD float sum(float a, float b) { return __fadd_rn(a, b); }
EDGEPACK_HD double sum(double a, double b) { return __dadd_rn(a, b); }
EDGEPACK_HD float product(float a, float b) { return __fmul_rn(a, b); }
EDGEPACK_HD double product(double a, double b) { return __dmul_rn(a, b); }
EDGEPACK_HD float quotient(float a, float b) { return __fdiv_rn(a, b); }
EDGEPACK_HD double quotient(double a, double b) { return __ddiv_rn(a, b); }
EDGEPACK_HD double square_root(double a) { return __dsqrt_rn(a); }

#else

constexpr bool kOnGpu = false;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the stored format is little-endian");

template <class T>
EDGEPACK_HD T load(const T* p) {
  T value;
  std::memcpy(&value, p, sizeof value);
  return value;
}
EDGEPACK_HD u64 atomic_load(const u64* p) { return __atomic_load_n(p, __ATOMIC_RELAXED); }
EDGEPACK_HD u32 count_ones(u64 x) { return __builtin_popcountll(x); }
EDGEPACK_HD u32 trailing_zeros(u64 x) { return __builtin_ctzll(x); }
EDGEPACK_HD u32 bit_width(u64 x) { return x ? 64 - __builtin_clzll(x) : 0; }
EDGEPACK_HD u64 multiply_high(u64 a, u64 b) { return static_cast<unsigned __int128>(a) * b >> 64; }

// Relaxed, like the GPU's: the end of an operation orders everything.
template <class T>
EDGEPACK_HD void atomic_min(T* p, T value) {
  T old = __atomic_load_n(p, __ATOMIC_RELAXED);
  while (value < old && !__atomic_compare_exchange_n(p, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
}
EDGEPACK_HD u64 atomic_swap_if(u64* p, u64 expected, u64 value) {
  u64 old = __atomic_load_n(p, __ATOMIC_RELAXED);
  if (old == expected) __atomic_compare_exchange_n(p, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return old;
}
EDGEPACK_HD u64 atomic_keep_smaller(u64* p, u64 value) {
  u64 old = __atomic_load_n(p, __ATOMIC_RELAXED);
  while (value < old && !__atomic_compare_exchange_n(p, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
  return old < value ? value : old;
}
template <class T>
EDGEPACK_HD void atomic_add(T* p, T value) {
  __atomic_fetch_add(p, value, __ATOMIC_RELAXED);
}

// The build forbids the compiler to fuse these.
template <class T>
EDGEPACK_HD T sum(T a, T b) {
  return a + b;
}
template <class T>
EDGEPACK_HD T product(T a, T b) {
  return a * b;
}
template <class T>
EDGEPACK_HD T quotient(T a, T b) {
  return a / b;
}
EDGEPACK_HD double square_root(double a) { return __builtin_sqrt(a); }

#endif

}  // namespace edgepack
