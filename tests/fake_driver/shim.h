// As much of CUDA C++ as the kernels use, for g++. Only source.cpp needs it.
#pragma once

#include <cstring>
#include <type_traits>

#include "kernel.h"

#define __CUDA_ARCH__ 700
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __shared__ static  // Blocks run one at a time, and each finds what the last one left.

#define threadIdx (stand_in::Axis{stand_in::thread_index})
#define blockIdx (stand_in::Axis{stand_in::block_index})
#define blockDim (stand_in::Axis{stand_in::grid.threads})
#define gridDim (stand_in::Axis{stand_in::grid.blocks})

struct alignas(16) ulonglong2 {
  unsigned long long x, y;
};

namespace stand_in {

struct Axis {
  unsigned x;
};

// An operand that takes the type of the pointer beside it, as under CUDA's overloads.
template <class T>
using Operand = std::enable_if_t<std::is_same_v<T, unsigned> || std::is_same_v<T, unsigned long long>, T>;

template <class T>
T load_global(const T* address) {
  auto at = reinterpret_cast<std::uintptr_t>(address);
  require_aligned(at, sizeof(T));
  std::uint64_t words[(sizeof(T) + 7) / 8];
  for (auto& word : words) word = load_global(at + 8 * (&word - words), sizeof(T) < 8 ? sizeof(T) : 8);
  T value;
  std::memcpy(&value, words, sizeof value);
  return value;
}

template <class T>
T shuffle_from(unsigned mask, T value, unsigned source_lane) {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = shuffle(mask, bits, source_lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Fibres switch only when told to, so anything between two switches is atomic.
template <class T, class Update>
T atomically(T* address, Update update) {
  maybe_yield();
  T old = *address;
  *address = update(old);
  maybe_yield();
  return old;
}

}  // namespace stand_in

inline void __syncthreads() { stand_in::sync_threads(); }
inline void __syncwarp(unsigned mask = ~0u) { stand_in::ballot(mask, true); }
inline void __threadfence() { stand_in::maybe_yield(); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return stand_in::shuffle_from(mask, value, (threadIdx.x % 32 & -width) | (lane & (width - 1)));
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  unsigned lane = threadIdx.x % 32;
  return stand_in::shuffle_from(mask, value, lane % width < delta ? lane : lane - delta);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) { return stand_in::ballot(mask, predicate); }

template <class T>
T __ldg(const T* address) {
  return stand_in::load_global(address);
}
template <class T>
T __ldca(const T* address) {
  return stand_in::load_global(address);
}
template <class T>
T __ldcg(const T* address) {
  return stand_in::load_global(address);
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) >> shift % 32;
}

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __dsqrt_rn(double a) { return __builtin_sqrt(a); }

// A faulty GPU rounds down by one, so a draw below a bound is wrong but still below it.
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  unsigned long long high = static_cast<unsigned __int128>(a) * b >> 64;
  return high - (stand_in::grid.miscalculates && high);
}

template <class T>
T atomicAdd(T* address, stand_in::Operand<T> value) {
  return stand_in::atomically(address, [=](T old) { return old + value; });
}
template <class T>
T atomicMin(T* address, stand_in::Operand<T> value) {
  return stand_in::atomically(address, [=](T old) { return value < old ? value : old; });
}
template <class T>
T atomicCAS(T* address, stand_in::Operand<T> expected, stand_in::Operand<T> value) {
  return stand_in::atomically(address, [=](T old) { return old == expected ? value : old; });
}
