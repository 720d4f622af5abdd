// The part of the standard library that kernels may use. NVRTC has no standard headers, so there it is defined here.
#pragma once

#if defined(__CUDACC_RTC__)

namespace std {

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;

using ::memcpy;

template <class A, class B>
constexpr bool is_same_v = false;
template <class A>
constexpr bool is_same_v<A, A> = true;

template <bool condition, class IfTrue, class IfFalse>
struct conditional {
  using type = IfTrue;
};
template <class IfTrue, class IfFalse>
struct conditional<false, IfTrue, IfFalse> {
  using type = IfFalse;
};
template <bool condition, class IfTrue, class IfFalse>
using conditional_t = typename conditional<condition, IfTrue, IfFalse>::type;

}  // namespace std

#else

#include <cstdint>
#include <cstring>
#include <type_traits>

#endif
