// A warp takes a tile of the columns of one piece. Each lane decodes one term, and then all lanes add those terms in
// turn, each in columns of its own. So a row of the matrix is read with coalesced loads, and the order is the CPU's.
#pragma once

#include "gpu/loops.cuh"
#include "ops/propagate.h"

namespace edgepack::gpu {

template <class T>
__device__ inline void run(const Aggregate<T>& op, Custom) {
  constexpr u32 kColumnsInLane = Aggregate<T>::kColumnsInWarp / kWarp;
  u32 lane = threadIdx.x % kWarp, tiles = op.column_tiles();
  for (u64 task = thread() / kWarp; task < op.pieces() * tiles; task += threads() / kWarp) {
    u32 number = task / tiles, first_column = task % tiles * Aggregate<T>::kColumnsInWarp + lane;
    Piece piece = op.piece(number);
    T reduced[kColumnsInLane];
    double total = op.terms.weighted ? 0 : piece.size;
#pragma unroll
    for (T& value : reduced) value = op.identity();

    for (u32 done = 0; done < piece.size; done += kWarp) {
      u32 count = lesser(piece.size - done, u32{kWarp});
      Term own = op.terms.term(piece.item, piece.begin + done + lesser(lane, count - 1));
      u64 own_row = reinterpret_cast<u64>(op.x.row(own.neighbor));
      T own_coefficient = op.coefficient(own);
      for (u32 j = 0; op.terms.weighted && j < count; ++j) total = sum(total, __shfl_sync(~0u, own.weight, j));
      op.x.template with_reader<T>([&](auto read) {
        for (u32 j = 0; j < count; ++j) {
          auto row = reinterpret_cast<const char*>(__shfl_sync(~0u, own_row, j));
          T coefficient = __shfl_sync(~0u, own_coefficient, j);
#pragma unroll
          for (u32 k = 0; k < kColumnsInLane; ++k)
            if (u32 column = first_column + k * kWarp; column < op.width)
              reduced[k] = op.combine(reduced[k], product(coefficient, read(row, column * op.x.step)));
        }
      });
    }

    bool is_whole = op.is_whole_row(piece);
    auto finish = op.finish(piece.item, total);
    if (first_column == 0 && !is_whole) op.partial_total(number) = total;
#pragma unroll
    for (u32 k = 0; k < kColumnsInLane; ++k)
      if (u32 column = first_column + k * kWarp; column < op.width)
        op.partial_sum(number, column) = is_whole ? finish(reduced[k]) : reduced[k];
  }
}

}  // namespace edgepack::gpu
