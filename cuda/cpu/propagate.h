// Propagating on the CPU. A task decodes the terms of several pieces in order, and then adds each while the rows of
// later ones are being fetched.
#pragma once

#include <algorithm>

#include "cpu/lists.h"
#include "ops/propagate.h"

namespace edgepack::cpu {

// Does what Terms::term does for `count` terms of a row, of which there must be one. The weights may stay unwritten if
// the terms have none.
inline void decode_terms(const Terms& terms, u32 item, u32 begin, u32 count, u32* neighbors, double* weights) {
  const Lists lists = terms.graph.lists;
  if (terms.weighted) terms.weights.each(terms.edges_of(item), begin, count, [&](double each) { *weights++ = each; });
  if (!(terms.weighted && terms.graph.order))
    return ListCursor{lists, terms.rows[item], begin}.take(count, [&](u32 neighbor) { *neighbors++ = neighbor; });
  ColumnRow order = terms.edges_of(item).order_row();
  for (u32 j = 0; j < count; ++j)
    neighbors[j] = lists.neighbor(terms.rows[item], terms.graph.order.entry(order, begin + j));
}

inline void run(const AddToNeighbors& shared, Spread, Workers& workers) {
  constexpr u32 kRun = 128;
  for_ranges(workers, shared.size(), kGrain, [&](u64 begin, u64 end) {
    const AddToNeighbors op = shared;
    u32 neighbors[kRun];
    double weights[kRun] = {};
    for_runs(op, begin, end, [&](u32 item, u32 first, u32 count) {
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
  static constexpr u32 kTerms = 4 * kPieceSize, kPieces = 128, kColumns = 512, kLine = 64;
  static constexpr u32 kAtOnce = 4;       // The terms that are added in one pass over the columns.
  static constexpr u32 kLinesAhead = 64;  // About so many cache lines are being fetched at any time.

  // Decodes as many pieces as fit, and returns the number of the one after them.
  u64 decode(u64 begin, u64 end) {
    u32 neighbors[kPieceSize], size = 0, count = 0;
    double weights[kPieceSize];
    for (; begin + count < end && count < kPieces; ++count) {
      const Piece piece = pieces_[count] = op_.piece(begin + count);
      if (size + piece.size > kTerms) break;
      if (piece.size) decode_terms(op_.terms, piece.item, piece.begin, piece.size, neighbors, weights);
      if (!op_.terms.weighted) std::fill_n(weights, piece.size, 1.0);
      for (u32 j = 0; j < piece.size; ++j) rows_[size + j] = op_.x.row(neighbors[j]);
      for (u32 j = 0; j < piece.size; ++j) coefficients_[size + j] = op_.coefficient({neighbors[j], weights[j]});
      totals_[count] = op_.terms.weighted ? 0 : piece.size;
      for (u32 j = 0; op_.terms.weighted && j < piece.size; ++j) totals_[count] += weights[j];
      size += piece.size;
    }
    // Fetching the last row again is cheaper than asking whether there is a later one.
    std::fill_n(rows_ + size, kLinesAhead + kAtOnce, size ? rows_[size - 1] : op_.x.data);
    return begin + count;
  }

  template <bool kIsMax, class Reader>
  __attribute__((noinline)) void reduce_decoded(Reader read, u64 begin, u64 end) {
    const i64 step = Reader::kBytes ? Reader::kBytes : op_.x.step;
    for (u32 first_column = 0; first_column < op_.width; first_column += kColumns) {
      const u32 columns = lesser(op_.width - first_column, kColumns);
      const i64 offset = first_column * step;
      const u32 fetched = lesser<u32>(columns * step, 8 * kLine);  // The hardware follows a longer row by itself.
      const u32 ahead = kLinesAhead / (fetched / kLine + 1);
      alignas(kLine) T reduced[kColumns];

      auto add = [&](auto at_once, u32 first) EDGEPACK_INLINED {
        const char* rows[at_once];
        T coefficients[at_once];
        for (u32 j = 0; j < at_once; ++j) {
          rows[j] = rows_[first + j], coefficients[j] = coefficients_[first + j];
          const char* later = rows_[first + j + ahead] + offset;
          for (u32 at = 0; at < fetched; at += kLine) __builtin_prefetch(later + at);
          __builtin_prefetch(later + fetched - 1);
        }
        for (i64 column = 0; column < columns; ++column) {
          T value = reduced[column];
          for (u32 j = 0; j < at_once; ++j) {
            T term = coefficients[j] * read(rows[j], offset + column * step);
            value = kIsMax ? Aggregate<T>::larger(value, term) : value + term;
          }
          reduced[column] = value;
        }
      };

      for (u32 i = 0, next = 0; i < end - begin; ++i) {
        std::fill_n(reduced, columns, op_.identity());
        u32 stop = next + pieces_[i].size;
        for (; next + kAtOnce <= stop; next += kAtOnce) add(std::integral_constant<u32, kAtOnce>{}, next);
        for (; next < stop; ++next) add(std::integral_constant<u32, 1>{}, next);
        write(begin + i, pieces_[i], totals_[i], first_column, columns, reduced);
      }
    }
  }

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
  const char* rows_[kTerms + kLinesAhead + kAtOnce];
  T coefficients_[kTerms];
};

// On the CPU the values of a row must be adjacent, unless they are integers.
template <class T>
void run(const Aggregate<T>& op, Custom, Workers& workers) {
  constexpr u64 kMostValuesInTask = 16 << 20;
  u64 grain = std::clamp<u64>(kMostValuesInTask / kPieceSize / op.width, 1, op.later ? 8 : 256);
  for_ranges(workers, op.pieces(), grain, [&](u64 begin, u64 end) { Aggregator<T>(op).reduce(begin, end); });
}

}  // namespace edgepack::cpu
