// The decoded headers of rows, which operations keep between steps so that each header is decoded only once.
//
// They are the same for every codec, so the size of a workspace does not depend on the codec. Each has the bit at which
// the row's body starts, and a width and a base whose meaning is the codec's own.
#pragma once

#include "table/bits.h"

namespace edgepack {

namespace cpu {

// The host's half of a codec takes and returns these. cpu/codec.h brings in their definitions.
class ListStatistics;
class ColumnStatistics;
class UncheckedLists;
struct Rows;

}  // namespace cpu

// Row{} is the header of an empty list.
struct alignas(16) Row {
  u64 body;  // at() << 8 | width()
  u32 degree;
  u32 base;

  static EDGEPACK_HD Row of(u64 at, u32 width, u32 degree, u32 base) { return {at << 8 | width, degree, base}; }
  EDGEPACK_HD u64 at() const { return body >> 8; }
  EDGEPACK_HD u32 width() const { return body & 0xff; }
};

struct alignas(16) ColumnRow {
  u64 body;  // at() << 8 | width()
  u64 base;

  static EDGEPACK_HD ColumnRow of(u64 at, u32 width, u64 base) { return {at << 8 | width, base}; }
  EDGEPACK_HD u64 at() const { return body >> 8; }
  EDGEPACK_HD u32 width() const { return body & 0xff; }
};

// One item of a row of running sums: its place, and the sums before and after it.
struct Item {
  u32 place;
  u64 start, end;
};

}  // namespace edgepack
