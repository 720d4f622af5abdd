// The SpreadOverLists shape. A task has consecutive units, so it decodes each row's share of them in order.
#pragma once

#include "cpu/codecs/elias_fano_vectors.h"
#include "cpu/loops.h"
#include "table/lists.h"

namespace edgepack::cpu {

// A codec may overload this.
template <class Codec>
void decode_run(const Codec& codec, const u64* bits, Row row, u32 first, u32 count, u32* __restrict out) {
  auto write = [&](u32 neighbor) { *out++ = neighbor; };
  codec.scan(bits, row, first, count, write);
}

constexpr u32 kDecodingSlack = 8;  // The array that decode_neighbors writes must be so much longer.

// Writes `count` neighbours of a row, from entry `first` on. As a function of its own, its loop has all the registers.
__attribute__((noinline)) inline void decode_neighbors(const Lists& lists, Row row, u32 first, u32 count, u32* out) {
  lists.codec.visit([&](auto codec) { decode_run(codec, lists.bits, row, first, count, out); });
}

// Fetches the start of a list that will be decoded in order. The hardware follows a long one by itself.
EDGEPACK_HD void prefetch_list(const Lists& lists, Row row) {
  constexpr u32 kEdgesInLine = 24, kMostLines = 12;
  lists.prefetch_lines(row.at(), lesser(row.degree / kEdgesInLine + 2, kMostLines));
}

// Calls body(item, first, count) for each item's share of the units [begin, end) of a Spread, unless that is empty.
template <class Body>
inline void for_runs(Prefix<u64> prefix, u64 items, u64 begin, u64 end, Body&& body) {
  for (u64 item = prefix.owner(begin, items), stop; begin < end; ++item, begin = stop)
    if ((stop = item + 1 < items ? lesser(prefix[item + 1], end) : end) > begin)
      body(item, begin - prefix[item], stop - begin);
}

template <class Op>
void run(const Op& shared, SpreadOverLists, Workers& workers) {
  constexpr u32 kRun = 512;
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const Op op = shared;
    u64 unit = begin;
    for_runs(op.prefix(), op.items(), begin, end, [&](u64 item, u32 first, u32 count) {
      u32 neighbors[kRun + kDecodingSlack];
      for (u32 size; count; first += size, count -= size) {
        decode_neighbors(op.source(), op.rows[item], first, size = lesser(count, kRun), neighbors);
        for (u32 j = 0; j < size; ++j) op(neighbors[j], unit + j);
        unit += size;
      }
    });
  });
}

}  // namespace edgepack::cpu
