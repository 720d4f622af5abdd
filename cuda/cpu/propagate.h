// Propagating on the CPU. A task decodes the terms of several pieces in order, and then adds each while the rows of
// later ones are being fetched.
#pragma once

#include <algorithm>
#include <numeric>

#include "cpu/lists.h"
#include "ops/propagate.h"

namespace edgepack::cpu {

// Does what Terms::term does for `count` terms of a row, of which there must be one. `neighbors` needs kDecodingSlack.
// The weights may stay unwritten if the terms have none.
inline void decode_terms(const Terms& terms, u32 item, u32 begin, u32 count, u32* neighbors, double* weights) {
  const Lists& lists = terms.graph.lists;
  if (terms.weighted) terms.weights.each(terms.edges_of(item), begin, count, [&](double each) { *weights++ = each; });
  if (!(terms.weighted && terms.graph.order)) return decode_neighbors(lists, terms.rows[item], begin, count, neighbors);
  ColumnRow order = terms.edges_of(item).order_row();
  for (u32 j = 0; j < count; ++j)
    neighbors[j] = lists.neighbor(terms.rows[item], terms.graph.order.entry(order, begin + j));
}

inline void run(const AddToNeighbors& shared, Spread, Workers& workers) {
  constexpr u32 kRun = 128;
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const AddToNeighbors op = shared;
    u32 neighbors[kRun + kDecodingSlack];
    double weights[kRun] = {};
    for_runs(op.prefix(), op.items(), begin, end, [&](u32 item, u32 first, u32 count) {
      for (u32 size; count; first += size, count -= size) {
        decode_terms(op.terms, item, first, size = lesser(count, kRun), neighbors, weights);
        for (const u64* words : {op.totals.largest, op.totals.high, op.totals.low})
          for (u32 j = 0; words && j < size; ++j) __builtin_prefetch(words + neighbors[j], 1);
        for (u32 j = 0; j < size; ++j) op.take({neighbors[j], weights[j]});
      }
    });
  });
}

template <class T>
class Aggregator {
 public:
  explicit Aggregator(const Aggregate<T>& op) : op_(op) {}

  void reduce(u64 begin, u64 end) {
    for (u64 stop; begin < end; begin = stop) {
      stop = decode(begin, end);
      op_.x.template with_reader<T>([&](auto read) {
        op_.reduce == Reduce::kMax ? reduce_decoded<true>(read, begin, stop) : reduce_decoded<false>(read, begin, stop);
      });
    }
  }

 private:
  static constexpr u32 kTerms = 4 * kPieceSize, kPieces = 128, kWideTile = 64, kLine = 64;
  static constexpr u32 kLag = 32;  // A term's row is fetched so many terms before its turn.

  struct Tile {
    u64 number;  // That of its piece in the operation,
    u32 piece;   // and among those that are decoded.
    u32 first_term, first_column;
    u32 fetched;  // How many columns of later rows it fetches.
  };

  // Decodes as many pieces as fit, and returns the number of the one after them.
  u64 decode(u64 begin, u64 end) {
    u32 neighbors[kPieceSize + kDecodingSlack], size = 0, count = 0;
    double weights[kPieceSize];
    for (; begin + count < end && count < kPieces; ++count) {
      const Piece piece = pieces_[count] = op_.piece(begin + count);
      if (size + piece.size > kTerms) break;
      if (piece.size) decode_terms(op_.terms, piece.item, piece.begin, piece.size, neighbors, weights);
      const Matrix x = op_.x;
      for (u32 j = 0; j < piece.size; ++j) rows_[size + j] = x.row(neighbors[j]);
      totals_[count] = op_.terms.weighted ? std::accumulate(weights, weights + piece.size, 0.0) : piece.size;
      if (!op_.terms.weighted && !op_.neighbor_scales)
        std::fill_n(coefficients_ + size, piece.size, 1);
      else
        for (u32 j = 0; j < piece.size; ++j)
          coefficients_[size + j] = op_.coefficient({neighbors[j], op_.terms.weighted ? weights[j] : 1});
      size += piece.size;
    }
    // Fetching the last row again is cheaper than asking whether there is a later one.
    std::fill_n(rows_ + size, kLag, size ? rows_[size - 1] : op_.x.data);
    return begin + count;
  }

  // A piece is reduced a tile of columns at a time, so that the sums stay in registers. The last wide tile also fetches
  // the columns of the narrow ones that follow it.
  template <bool kIsMax, class Reader>
  void reduce_decoded(Reader read, u64 begin, u64 end) {
    const u32 width = op_.width;
    for (u32 i = 0, first_term = 0; i < end - begin; first_term += pieces_[i++].size) {
      Tile tile{begin + i, i, first_term, 0, width};
      auto take = [&](auto columns) EDGEPACK_INLINED {
        reduce_tile<kIsMax, columns>(read, tile);
        tile.first_column += columns, tile.fetched = 0;
      };
      for (u32 left; (left = width - tile.first_column) >= kWideTile;) {
        tile.fetched = left < 2 * kWideTile ? left : kWideTile;
        take(std::integral_constant<u32, kWideTile>{});
      }
      while (width - tile.first_column >= 16) take(std::integral_constant<u32, 16>{});
      while (width - tile.first_column >= 4) take(std::integral_constant<u32, 4>{});
      while (tile.first_column < width) take(std::integral_constant<u32, 1>{});
    }
  }

  // It fetches one later row for each that it adds. Fetches that come in bursts are up to twice as slow.
  template <bool kIsMax, u32 kColumns, class Reader>
  __attribute__((noinline)) void reduce_tile(Reader read, Tile tile) const {
    const i64 step = Reader::kBytes ? Reader::kBytes : op_.x.step;
    const i64 offset = tile.first_column * step, fetched = tile.fetched * step;
    T reduced[kColumns];
    for (T& value : reduced) value = kIsMax ? -op_.infinity() : 0;
    for (u32 next = tile.first_term, stop = next + pieces_[tile.piece].size; next < stop; ++next) {
      if (const char* later = rows_[next + kLag] + offset; fetched) {
        constexpr i64 kOwnBytes = kColumns * Reader::kBytes / kLine * kLine;
        for (i64 at = 0; at < kOwnBytes; at += kLine) fetch(later + at);
        for (i64 at = kOwnBytes; at < fetched; at += kLine) fetch(later + at);
        fetch(later + fetched - 1);
      }
      const char* row = rows_[next];
      const T coefficient = coefficients_[next];
      for (i64 column = 0; column < kColumns; ++column) {
        T term = coefficient * read(row, offset + column * step);
        reduced[column] = kIsMax ? Aggregate<T>::larger(reduced[column], term) : reduced[column] + term;
      }
    }
    T copy[kColumns];  // If `reduced` itself were passed on, it would have to be in memory.
    std::copy_n(reduced, kColumns, copy);
    write(tile.number, pieces_[tile.piece], totals_[tile.piece], tile.first_column, kColumns, copy);
  }

  // It goes to the second-level cache, which can wait for more lines than the first.
  static EDGEPACK_HD void fetch(const char* address) { __builtin_prefetch(address, 0, 2); }

  __attribute__((noinline)) void write(u64 number, Piece piece, double total, u32 first_column, u32 columns,
                                       T* reduced) const {
    if (op_.is_whole_row(piece)) {
      const auto finish = op_.finish(piece.item, total);
      for (u32 column = 0; column < columns; ++column) reduced[column] = finish(reduced[column]);
    } else {
      op_.partial_total(number) = total;
    }
    if (op_.later || op_.out_step == sizeof(T))
      std::copy_n(reduced, columns, &op_.partial_sum(number, first_column));
    else
      for (u32 column = 0; column < columns; ++column) op_.result(number, first_column + column) = reduced[column];
  }

  const Aggregate<T> op_;
  Piece pieces_[kPieces];
  double totals_[kPieces];
  const char* rows_[kTerms + kLag];
  T coefficients_[kTerms];
};

// On the CPU the values of a row must be adjacent.
template <class T>
void run(const Aggregate<T>& op, Custom, Workers& workers) {
  constexpr u64 kMostValuesInTask = 16 << 20;
  u64 grain = std::clamp<u64>(kMostValuesInTask / kPieceSize / op.width, 1, op.later ? 8 : 256);
  for_ranges(workers, op.pieces(), grain, [&](u64 begin, u64 end) { Aggregator<T>(op).reduce(begin, end); });
}

}  // namespace edgepack::cpu
