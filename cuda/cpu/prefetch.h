// Sampling waits on memory. So the CPU's loops run their bodies in stages over many items, and prefetch in one stage
// what the next will read. A GPU gets the same overlap from its many threads.
//
// These functions are inlined by force, since the compiler may drop a call to a function that only prefetches.
#pragma once

#include "table/graph.h"

namespace edgepack::cpu {

constexpr u32 kStage = 128;  // The items in one stage.
constexpr u32 kAhead = 48;   // How many items ahead a loop without stages prefetches.

EDGEPACK_HD void prefetch_bit(const u64* words, u64 at) {
  __builtin_prefetch(reinterpret_cast<const char*>(words) + (at >> 3));
}

EDGEPACK_HD void prefetch_start(const Ascending& starts, u32 index) {
  prefetch_bit(starts.differences, starts.groups[index / Ascending::kGroup].bit(index % Ascending::kGroup));
}

// `stream` is the lists or a column.
template <class Stream>
EDGEPACK_HD void prefetch_row_index(const Stream& stream, u32 index) {
  prefetch_start(stream.starts, index);
}

template <class Stream>
EDGEPACK_HD void prefetch_header(const Stream& stream, u32 index) {
  u64 at = stream.starts[index];
  prefetch_bit(stream.bits, at);
  prefetch_bit(stream.bits, at + 2 * 64);
}

// What `locate` reads of a long row.
EDGEPACK_HD void prefetch_directory(const Lists& lists, Row row) {
  prefetch_bit(lists.bits, row.at());
  prefetch_bit(lists.bits, row.at() + 4 * 64);
}

EDGEPACK_HD void prefetch_entry(const Lists& lists, const Entry& entry) {
  prefetch_bit(lists.bits, entry.low_at);
  prefetch_bit(lists.bits, entry.highs_at);
  prefetch_bit(lists.bits, entry.highs_at + 2 * 64);
}

// What a search of the first `size` numbers reads: all of a short row, or the first pivots of a long one.
EDGEPACK_HD void prefetch_search(const Column& column, ColumnRow row, u32 size) {
  u64 first = row.bit(0), last = row.bit(size), stride = (last - first) / 32 > 512 ? (last - first) / 32 : 512;
  for (u64 at = first; at < last + stride; at += stride) prefetch_bit(column.bits, lesser(at, last));
}

}  // namespace edgepack::cpu
