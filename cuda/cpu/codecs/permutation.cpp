// Encodes each row's order of time.
#include <vector>

#include "cpu/rows.h"
#include "table/time_order.h"

namespace edgepack {

u64 Permutation::encode(const cpu::Rows& rows, const u64* entries, u64* starts, u64* bits) const {
  std::vector<u32> spans;
  return rows.write(starts, bits, [&](auto& sink, u32, u64 first, u64 degree) {
    if (degree == 0) return;
    u32 width = entry_width(degree), span_width = hint_width(degree);
    sink.put(0, header_width);
    for (u64 rank = 0; rank < degree; ++rank) sink.put(entries[first + rank], width);
    if (span_width == 0) return;
    spans.resize(degree);
    if (bits)
      for (u64 rank = 0; rank < degree; ++rank) spans[entries[first + rank]] = rank >> kSpanBits;
    for (u32 span : spans) sink.put(span, span_width);
  });
}

}  // namespace edgepack
