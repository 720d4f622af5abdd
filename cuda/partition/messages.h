// What ranks send each other in a hop: a request for each centre, and a reply for each step.
#pragma once

#include "ops/times.h"

namespace edgepack {

// The words of a request. Those from kTimeKind on are there only in a temporal batch, and hold the time of its seed.
enum CenterWord : u32 { kCenterIndex, kCenterPosition, kTimeKind, kTimeLow, kTimeHigh };

EDGEPACK_HD u32 center_words(bool temporal) { return temporal ? kTimeHigh + 1 : kTimeKind; }

// What a reply has for each edge, beside its neighbour.
struct ReplyColumns {
  u32 id_bytes;  // It is 4 or 8, or 0 if there are no ids.
  bool has_times, has_weights;
};

// The edges that one rank has drawn in one step, for the centres that one rank has sent it.
struct Reply {
  u32* ends;  // For each of those centres, the number of edges up to and including its own.
  u32* neighbors;
  char* ids;
  u64* times;
  double* weights;
  u64 nbytes;
  u32 centers, edges, id_bytes;
  u32 first_slot;  // Where the asking rank had the first of those centres among its sorted requests.

  // The arrays follow each other from `address` on, and each starts on a multiple of 8 bytes.
  static Reply at(u64 address, u32 centers, u32 edges, ReplyColumns columns) {
    u64 next = address;
    auto take = [&](u64 count, u64 width) {
      u64 start = next;
      next += (count * width + 7) / 8 * 8;
      return width ? start : 0;
    };
    Reply reply{};
    reply.ends = reinterpret_cast<u32*>(take(centers, 4));
    reply.neighbors = reinterpret_cast<u32*>(take(edges, 4));
    reply.ids = reinterpret_cast<char*>(take(edges, columns.id_bytes));
    reply.times = reinterpret_cast<u64*>(take(edges, 8 * columns.has_times));
    reply.weights = reinterpret_cast<double*>(take(edges, 8 * columns.has_weights));
    reply.nbytes = next - address, reply.centers = centers, reply.edges = edges, reply.id_bytes = columns.id_bytes;
    return reply;
  }

  EDGEPACK_HD u64 id(u32 edge) const {
    return id_bytes == 4 ? reinterpret_cast<const u32*>(ids)[edge] : reinterpret_cast<const u64*>(ids)[edge];
  }

  EDGEPACK_HD void set_id(u32 edge, u64 id) const {
    if (id_bytes == 4)
      reinterpret_cast<u32*>(ids)[edge] = id;
    else
      reinterpret_cast<u64*>(ids)[edge] = id;
  }
};

}  // namespace edgepack
