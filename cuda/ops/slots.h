// Gathers ragged slots: find the rows, count their values, then write the offsets and the values.
// A cell is one slot of one row. The table keeps cells by row, and the result by slot.
#pragma once

#include "ops/operation.h"
#include "ops/prefix.h"
#include "ops/selection.h"

namespace edgepack {

struct Slots {
  Selection selection;
  Ascending starts;  // For each stored cell and the end: its first value plus its own number, which ascends strictly.
  Ids values;
  u32 slots;
  u32 out_width;  // The bytes of one value in the result, which are 4 or 8.
  Status* status;
  u64* rows;          // The stored row of each id.
  u64* value_starts;  // For each cell of the result: where its values are stored.
  Prefix<u64> offsets;
  void* out;
  u64 capacity;  // The values that `out` can hold. Later ones are left out.

  EDGEPACK_HD u64 items() const { return selection.ids.size * slots; }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }
  EDGEPACK_HD u64 written() const { return lesser(status->total, capacity); }

  EDGEPACK_HD void write_value(u64 unit, u64 value) const {
    if (out_width == sizeof(u64))
      static_cast<u64*>(out)[unit] = value;
    else
      static_cast<u32*>(out)[unit] = value;
  }
};

struct FindRows : Slots {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return selection.ids.size; }
  EDGEPACK_HD void operator()(u64 i) const { rows[i] = selection.row(i); }
};
EDGEPACK_OPERATION(FindRows);

struct CountSlots : Slots {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return items(); }
  EDGEPACK_HD u64 operator()(u64 i) const {
    u64 slot = i / selection.ids.size, row = rows[i - slot * selection.ids.size];
    if (row == kNoRow) return 0;
    u32 cell = row * slots + slot;
    u64 start = starts[cell];
    value_starts[i] = start - cell;
    return starts[cell + 1] - start - 1;
  }
  EDGEPACK_HD void finish(u64 total) const { status->total = total; }
};
EDGEPACK_OPERATION(CountSlots);

struct SlotOffsets : Slots {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return items() + 1; }
  EDGEPACK_HD void operator()(u64 i) const { static_cast<u64*>(out)[i] = i < items() ? offsets[i] : status->total; }
};
EDGEPACK_OPERATION(SlotOffsets);

struct SlotValues : Slots {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return written(); }
  EDGEPACK_HD void operator()(u64 i, u64 j, u64 unit) const { write_value(unit, values[value_starts[i] + j]); }
};
EDGEPACK_OPERATION(SlotValues);

struct PadSlotValues : Slots {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return capacity - written(); }
  EDGEPACK_HD void operator()(u64 i) const { write_value(written() + i, 0); }
};
EDGEPACK_OPERATION(PadSlotValues);

}  // namespace edgepack
