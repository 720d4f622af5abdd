// The levels of the instruction set for which the CPU's loops are built; cuda/meson.build has their flags.
#pragma once

#include <string>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace edgepack::cpu {

#if defined(__x86_64__)

// The levels that this processor can run, lowest first. Every processor that has BMI2 has LZCNT too.
inline std::vector<std::string> runnable_levels() {
  std::vector<std::string> levels{"baseline"};
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")))
    return levels;
  levels.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl"))
    levels.push_back("avx512");
  return levels;
}

// Before Zen 3, AMD's processors and Hygon's take up to hundreds of cycles for `pdep`, which decodes every edge at the
// higher levels. Zen 3 is of the family 0xf + 10.
inline bool has_slow_pdep() {
  unsigned signature = 0, unused;
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  unsigned family = signature >> 8 & 0xf, extended_family = signature >> 20 & 0xff;
  return !__builtin_cpu_is("intel") && family == 0xf && extended_family < 10;
}

#else

inline std::vector<std::string> runnable_levels() { return {"baseline"}; }
inline bool has_slow_pdep() { return false; }

#endif

}  // namespace edgepack::cpu
