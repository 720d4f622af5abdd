// A coding is a codec and its parameters, by name. Python and files know codecs only in this form.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "table/column.h"
#include "table/lists.h"
#include "table/time_order.h"

namespace edgepack::cpu {

using Coding = std::pair<std::string, std::vector<std::pair<std::string, u64>>>;

template <class Codec>
Coding coding_of(Codec codec) {
  Coding coding{Codec::kName, {}};
  codec.describe([&](const char* name, u64 value, auto...) { coding.second.emplace_back(name, value); });
  return coding;
}

// The coding in which each parameter has the smallest, or the largest, value that a file may give it.
template <class Codec>
Coding extreme_coding(bool largest) {
  Codec codec{};
  codec.describe([&](const char*, auto& member, u64 most, u64 least = 0) { member = largest ? most : least; });
  return coding_of(codec);
}

template <class... Codecs>
std::vector<Coding> extreme_codings(AnyCodec<Codecs...>, bool largest) {
  return {extreme_coding<Codecs>(largest)...};
}

inline u64 parameter_of(const Coding& coding, const char* name) {
  for (const auto& [given, value] : coding.second)
    if (given == name) return value;
  throw std::invalid_argument("a coding of " + coding.first + " lacks " + name);
}

// Makes `any` hold the codec that `coding` describes.
template <class... Codecs>
void assign(AnyCodec<Codecs...>& any, const Coding& coding) {
  auto take_if_named = [&](auto codec) {
    if (coding.first != codec.kName) return ++any.number, false;
    codec.describe([&](const char* name, auto& member, auto...) { member = parameter_of(coding, name); });
    any.held = any.held.of(codec);
    return true;
  };
  any.number = 0;
  if (!(take_if_named(Codecs{}) || ...)) throw std::invalid_argument("there is no codec " + coding.first);
}

}  // namespace edgepack::cpu
