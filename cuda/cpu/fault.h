// How the checks of a saved table refuse it, and how they are compiled.
#pragma once

#include "target.h"

namespace edgepack::cpu {

struct Fault {
  const char* what;
};

EDGEPACK_HD void require(bool holds, const char* what) {
  if (__builtin_expect(!holds, 0)) throw Fault{what};
}

// Calls work(). Nearly all of a check is shifts and masks of varying width, for which BMI2 has cheaper instructions, so
// everything that `work` calls is compiled a second time for processors that have them.
#if defined(__x86_64__)
template <class Work>
__attribute__((target("bmi,bmi2"), flatten, noinline)) void with_bmi2(const Work& work) {
  work();
}

template <class Work>
void at_best_speed(const Work& work) {
  __builtin_cpu_supports("bmi2") ? with_bmi2(work) : work();
}
#else
template <class Work>
void at_best_speed(const Work& work) {
  work();
}
#endif

}  // namespace edgepack::cpu
