// Copies or decodes the selected rows of a feature table. An unknown id gets zeros.
#pragma once

#include "ops/operation.h"
#include "ops/selection.h"
#include "table/values.h"

namespace edgepack {

enum class Codec : u32 { kVerbatim, kFloat16, kBfloat16, kInt8 };

struct Gather {
  using Shape = Custom;

  Selection selection;
  const char* values;
  u64 stride;  // The bytes from one stored row to the next.
  // If this is not null, it has the address of each row, and the selection gives only their number.
  const char* const* sources;
  Codec codec;
  char* out;
  i64 pitch, step;  // The bytes of `out` from one row to the next, and from one unit to the next.
  u32 unit;         // The bytes that are written at once: a power of two up to 16, and 4 or 16 when decoding.
  u32 units;        // The number of units in a row.

  EDGEPACK_HD u64 size() const { return selection.ids.size; }

  // The rows that a warp takes at once: no more than it has lanes, and few enough that wide rows spread out.
  EDGEPACK_HD u32 tile() const { return units > 256 ? 1 : units > 16 ? 512 / units : 32; }
  EDGEPACK_HD u64 lanes() const { return (size() + tile() - 1) / tile() * 32; }

  EDGEPACK_HD const char* source(u64 i) const {
    if (sources) return sources[i];
    u64 row = selection.row(i);
    return row == kNoRow ? nullptr : values + row * stride;
  }

  // Calls `loop` with the codec of table/values.h that fits, so that each loop is compiled for one codec and unit.
  template <class Loop>
  EDGEPACK_HD void with_codec(Loop loop) const {
    if (codec == Codec::kFloat16) return unit == 16 ? loop(Halves<Float16, 4>{}) : loop(Halves<Float16, 1>{});
    if (codec == Codec::kBfloat16) return unit == 16 ? loop(Halves<Bfloat16, 4>{}) : loop(Halves<Bfloat16, 1>{});
    if (codec == Codec::kInt8) return unit == 16 ? loop(Scaled<4>{}) : loop(Scaled<1>{});
    if (unit == 16) return loop(Verbatim<Bytes16>{});
    if (unit == 8) return loop(Verbatim<u64>{});
    if (unit == 4) return loop(Verbatim<u32>{});
    return unit == 2 ? loop(Verbatim<std::uint16_t>{}) : loop(Verbatim<std::uint8_t>{});
  }
};
EDGEPACK_OPERATION(Gather);

}  // namespace edgepack
