// The list of sampling methods. To add one, include its header and give it a line in kMethods.
#pragma once

#include "sampling/methods/labor.h"
#include "sampling/methods/latest.h"
#include "sampling/methods/uniform.h"
#include "sampling/methods/weighted.h"

#if !defined(__CUDACC__)

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace edgepack {

struct NamedMethod {
  const char* name;
  u32 arity;
  void (*choose)(ChooseStage& stage, const u64* arguments);
};

template <class... Parameters>
constexpr u32 arity_of(void (*)(ChooseStage&, Parameters...)) {
  static_assert(sizeof...(Parameters) <= kMaxMethodArguments);
  return sizeof...(Parameters);
}

template <auto choose, std::size_t... i>
constexpr NamedMethod named_method(const char* name, std::index_sequence<i...>) {
  return {name, sizeof...(i),
          [](ChooseStage& stage, [[maybe_unused]] const u64* given) { choose(stage, given[i]...); }};
}

#define EDGEPACK_METHOD(choose) named_method<choose>(#choose, std::make_index_sequence<arity_of(choose)>{})

inline constexpr NamedMethod kMethods[] = {
    EDGEPACK_METHOD(choose_labor),
    EDGEPACK_METHOD(choose_latest),
    EDGEPACK_METHOD(choose_uniformly),
    EDGEPACK_METHOD(choose_by_weight),
};

inline Method bind_method(const std::string& function, const std::vector<u64>& arguments) {
  for (const NamedMethod& named : kMethods) {
    if (named.name != function || named.arity != arguments.size()) continue;
    Method method{named.choose, {}};
    std::copy(arguments.begin(), arguments.end(), method.arguments);
    return method;
  }
  throw std::logic_error("kMethods has no " + function + " of " + std::to_string(arguments.size()) + " arguments");
}

}  // namespace edgepack

#endif
