// Copies words with ordinary loads and stores. A link between GPUs is checked with this, because sampling
// uses the link in the same way, and the driver's own copies may take another path.
#pragma once

#include "ops/operation.h"
#include "target.h"

namespace edgepack {

struct Copy {
  using Shape = Map;

  const u64* source;
  u64* out;
  u64 words;

  EDGEPACK_HD u64 size() const { return words; }
  EDGEPACK_HD void operator()(u64 i) const { out[i] = load(source + i); }
};
EDGEPACK_OPERATION(Copy);

}  // namespace edgepack
