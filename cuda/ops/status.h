// What a call leaves on the device for the host to read. It starts as all ones.
#pragma once

#include "target.h"

namespace edgepack {

struct Status {
  u64 refused;  // The first item of the input that names no node.
  u64 total;    // The total of a query's scan.
  u32 ticket;   // The counter by which a scan's blocks learn which of them is the last; see ops/prefix.h.

  EDGEPACK_HD void refuse(u64 item) { atomic_min(&refused, item); }
};

}  // namespace edgepack
