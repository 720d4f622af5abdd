// Which rows of a feature or slot table a caller asks for.
#pragma once

#include "ops/ids.h"
#include "ops/status.h"
#include "table/keys.h"

namespace edgepack {

constexpr u64 kNoRow = ~u64{0};

struct Selection {
  Ids ids;
  Keys keys;         // It is empty where the ids are indices or edge ids.
  u64 rows;          // The number of rows in the table.
  const u32* order;  // The row of each index. It is null where that is the index itself.
  Status* status;    // It is null where unknown ids are allowed.

  EDGEPACK_HD u64 row(u64 i) const {
    u64 index = keys.size ? keys.index(ids[i]) : ids[i];
    if (index < rows) return order ? load(order + index) : index;
    if (status) status->refuse(i);
    return kNoRow;
  }
};

}  // namespace edgepack
