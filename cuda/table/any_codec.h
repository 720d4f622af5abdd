// Holds one of several codecs by value, as std::variant would if NVRTC had it. With a single codec it costs nothing.
#pragma once

#include "target.h"

// Marks a lambda that stands for a codec's method. That method is inlined by force, and so must its caller be.
#if defined(__CUDACC__)
#define EDGEPACK_INLINED
#else
#define EDGEPACK_INLINED __attribute__((always_inline))
#endif

namespace edgepack {

template <class... Types>
union Union {};

template <class First, class... Rest>
union Union<First, Rest...> {
  First first;
  Union<Rest...> rest;

  template <class T>
  static EDGEPACK_HD Union of(const T& value) {
    Union made;
    if constexpr (std::is_same_v<T, First>)
      made.first = value;
    else
      made.rest = Union<Rest...>::of(value);
    return made;
  }

  template <class T>
  EDGEPACK_HD const T& as() const {
    if constexpr (std::is_same_v<T, First>)
      return first;
    else
      return rest.template as<T>();
  }

  // Returns visitor(the member at place `number` in the list).
  template <class Visitor>
  EDGEPACK_HD auto visit(u32 number, const Visitor& visitor) const {
    if constexpr (sizeof...(Rest) == 0)
      return visitor(first);
    else
      return number == 0 ? visitor(first) : rest.visit(number - 1, visitor);
  }
};

template <class... Codecs>
struct AnyCodec {
  Union<Codecs...> held;
  u32 number;  // The place in the list of the codec that is held. Files store its name instead.

  // Returns visitor(the codec that is held). All of a GPU's threads take the same branch.
  template <class Visitor>
  EDGEPACK_HD auto visit(const Visitor& visitor) const {
    return held.visit(number, visitor);
  }
};

}  // namespace edgepack
