// A relation's sorted neighbour lists, whichever codec stores them.
//
// A list codec is a struct of parameters, listed in table/codecs.h. Its header has what both targets run:
//
//   kName, describe(parameter)          its name in files; parameter(name, member, largest value) for each member
//   row(bits, index, at)                the header of node `index`'s row, which starts at bit `at`
//   locate(bits, row, i), read(bits, entry)
//                                       neighbour i, in a bounded number of loads. Its own type Entry goes from one to
//                                       the other, so that a CPU can work on other edges while memory answers
//   prefetch_locate(bits, row, i), prefetch_read(bits, entry)
//                                       fetch what those two will load
//   scan(bits, row, i, count, visit)    visit(neighbour) for `count` neighbours in order, from neighbour i on
//
// cpu/codec.h describes the other half, which encodes and checks.
#pragma once

#include "table/codecs.h"
#include "table/row_map.h"
#include "table/stream.h"

namespace edgepack {

template <class... Codecs>
Union<typename Codecs::Entry...> entries_of(AnyCodec<Codecs...>);

// Where one neighbour is stored, in the terms of whichever codec located it.
using Entry = decltype(entries_of(ListCodec{}));

template <class Codec>
EDGEPACK_HD const typename Codec::Entry& entry_of(const Codec&, const Entry& entry) {
  return entry.as<typename Codec::Entry>();
}

struct Lists : Stream {
  ListCodec codec;
  RowMap rows;

  // An unknown node has an empty row.
  EDGEPACK_HD Row row(u32 index) const {
    u32 number = rows.find(index);
    return number == kNone ? Row{} : row_at(index, row_start(number));
  }

  EDGEPACK_HD Row row_at(u32 index, u64 at) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.row(bits, index, at); });
  }

  EDGEPACK_HD u32 neighbor(Row row, u32 i) const {
    return codec.visit([&](const auto& codec)
                           EDGEPACK_INLINED { return codec.read(bits, codec.locate(bits, row, i)); });
  }

  EDGEPACK_HD bool holds(Row row, u32 index) const {
    u32 i = partition_point(0u, row.degree, [&](u32 i) { return neighbor(row, i) < index; });
    return i < row.degree && neighbor(row, i) == index;
  }

  // The first entry from `begin` on whose neighbour is not below `index`, or the degree. The search gallops, so it
  // costs the logarithm of the distance that it goes.
  EDGEPACK_HD u32 seek(Row row, u32 begin, u32 index) const {
    auto below = [&](u32 i) { return neighbor(row, i) < index; };
    u64 end = begin;
    for (u64 step = 1; end < row.degree && below(end); end += step, step *= 2) begin = end + 1;
    return partition_point<u32>(begin, lesser<u64>(end, row.degree), below);
  }

  // The rest is neighbor() in two steps, each of which can be prefetched.

  EDGEPACK_HD Entry locate(Row row, u32 i) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return Entry::of(codec.locate(bits, row, i)); });
  }

  EDGEPACK_HD u32 read(const Entry& entry) const {
    return codec.visit([&](const auto& codec) EDGEPACK_INLINED { return codec.read(bits, entry_of(codec, entry)); });
  }

  EDGEPACK_HD void prefetch_locate(Row row, u32 i) const {
    codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.prefetch_locate(bits, row, i); });
  }

  EDGEPACK_HD void prefetch_read(const Entry& entry) const {
    codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.prefetch_read(bits, entry_of(codec, entry)); });
  }
};

// Decodes a row in order, from neighbour `next` on. That costs far less than finding each neighbour afresh.
struct ListCursor {
  const Lists& lists;
  Row row;
  u32 next = 0;

  // Calls visit(neighbour) for the next `count` neighbours, which the row must have.
  template <class Visit>
  EDGEPACK_HD void take(u32 count, Visit visit) {
    lists.codec.visit([&](const auto& codec) EDGEPACK_INLINED { codec.scan(lists.bits, row, next, count, visit); });
    next += count;
  }
};

}  // namespace edgepack
