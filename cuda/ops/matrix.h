// A matrix of numbers, read where it lies: a caller's, with any strides, or the rows of a feature table.
#pragma once

#include "ops/ids.h"
#include "table/values.h"

namespace edgepack {

enum class Element : u32 { kFloat32, kFloat64, kFloat16, kBfloat16, kScaledInt8, kInteger };

// A reader gives the number that is `offset` bytes into a row's values. kBytes is the size of one, or 0 if it varies.

template <class T>
struct FloatReader {
  static constexpr u32 kBytes = sizeof(T);

  EDGEPACK_HD T operator()(const char* row, i64 offset) const { return Verbatim<T>::read(row + offset, 0); }
};

template <class Coder, u32 kSize>
struct DecodingReader {
  static constexpr u32 kBytes = kSize;

  // A coder takes the number of a value. Only the int8 one has a header, and its values are never strided.
  EDGEPACK_HD float operator()(const char* row, i64 offset) const {
    return Coder::decode(kSize == 1 ? Coder::read(row, offset) : Coder::read(row + offset, 0)).values[0];
  }
};

struct IntegerReader {
  static constexpr u32 kBytes = 0;

  int width;  // As in Ids.

  EDGEPACK_HD float operator()(const char* row, i64 offset) const {
    u64 number = Ids{row + offset, 0, 1, width}[0];
    return width < 0 ? static_cast<float>(static_cast<i64>(number)) : static_cast<float>(number);
  }
};

struct Matrix {
  const char* data;
  i64 pitch, step;   // The bytes from one row to the next, and from one value to the next.
  const u32* order;  // The row of each index. It is null where that is the index itself.
  Element element;
  int integer_width;

  EDGEPACK_HD const char* row(u32 index) const { return data + (order ? load(order + index) : index) * pitch; }

  // Calls `loop` with the reader that fits, so that each loop is compiled for one. Only kFloat64 is read as double.
  template <class T, class Loop>
  EDGEPACK_HD void with_reader(Loop loop) const {
    if constexpr (std::is_same_v<T, float>) {
      if (element == Element::kFloat16) return loop(DecodingReader<Halves<Float16, 1>, 2>{});
      if (element == Element::kBfloat16) return loop(DecodingReader<Halves<Bfloat16, 1>, 2>{});
      if (element == Element::kScaledInt8) return loop(DecodingReader<Scaled<1>, 1>{});
      if (element == Element::kInteger) return loop(IntegerReader{integer_width});
    }
    loop(FloatReader<T>{});
  }
};

}  // namespace edgepack
