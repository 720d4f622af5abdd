// Reduces the rows of a matrix over each node's whole list, straight from the compressed lists.
//
// Floats are added in one fixed order, on any number of threads. A list is cut into *pieces* of kPieceSize terms. The
// terms of a piece are added in turn, and then the sums of the pieces are. So a hub spreads over all threads.
//
// A row's first piece is written straight to the result. The later pieces of a window's rows are numbered through, and
// are taken a slice at a time: Aggregate writes their sums to scratch, and FoldPieces adds those to the result.
#pragma once

#include "ops/matrix.h"
#include "ops/terms.h"

namespace edgepack {

constexpr u32 kPieceSize = 1024;

enum class Reduce : u32 { kSum, kMean, kMax };

struct Piece {
  u32 item, begin, size;
};

struct Propagation {
  Terms terms;  // Its offsets count the later pieces.
  Matrix x;
  u32 width;
  Reduce reduce;
  const double* neighbor_scales;  // The inverse roots of NeighborTotals. It is null unless terms are normalised.
  char* out;                      // The window's first row of the result.
  i64 out_pitch, out_step;

  u64 first_later, later;  // The slice of later pieces. If it is empty, the pieces are the rows' first ones.
  void* partial_sums;      // A row for each piece of the slice.
  double *first_totals, *later_totals;  // The weight of each first piece, and of each later one in the window.

  EDGEPACK_HD u64 pieces() const { return later ? later : terms.count; }

  EDGEPACK_HD Piece piece(u64 number) const {
    u32 item = later ? terms.offsets.owner(first_later + number, terms.count) : number;
    u32 begin = later ? (first_later + number - terms.offsets[item] + 1) * kPieceSize : 0;
    return {item, begin, lesser(terms.rows[item].degree - begin, u32{kPieceSize})};
  }
};

// What follows computes in T, which is float or double.
template <class T>
struct Reducing : Propagation {
  static EDGEPACK_HD T infinity() { return static_cast<T>(bit_cast<float>(0x7f800000u)); }
  EDGEPACK_HD T identity() const { return reduce == Reduce::kMax ? -infinity() : 0; }

  // A NaN wins, whichever of the two it is.
  static EDGEPACK_HD T larger(T held, T term) { return term > held || term != term ? term : held; }
  EDGEPACK_HD T combine(T held, T term) const { return reduce == Reduce::kMax ? larger(held, term) : sum(held, term); }

  // The row's own part of the normalisation is left to its Finish.
  EDGEPACK_HD T coefficient(Term term) const {
    return static_cast<T>(neighbor_scales ? product(term.weight, load(neighbor_scales + term.neighbor)) : term.weight);
  }

  EDGEPACK_HD T& result(u32 item, u32 column) const {
    return *reinterpret_cast<T*>(out + item * out_pitch + column * out_step);
  }

  // Turns the reduction of all a row's terms into its result.
  struct Finish {
    T factor, divisor;
    bool is_zero;

    EDGEPACK_HD T operator()(T reduced) const {
      T value = divisor == 1 ? product(reduced, factor) : quotient(product(reduced, factor), divisor);
      // The targets disagree on the bits of a NaN that they compute.
      return is_zero ? 0 : value == value ? value : quiet_nan(value);
    }
  };

  // `total` is the sum of the row's weights, or without weights its degree.
  EDGEPACK_HD Finish finish(u32 item, double total) const {
    bool is_mean = reduce == Reduce::kMean;
    return {static_cast<T>(neighbor_scales ? inverse_root(total) : 1), static_cast<T>(is_mean && total > 0 ? total : 1),
            terms.rows[item].degree == 0};
  }

 private:
  static EDGEPACK_HD float quiet_nan(float) { return bit_cast<float>(0x7fc00000u); }
  static EDGEPACK_HD double quiet_nan(double) { return bit_cast<double>(u64{0x7ff8} << 48); }
};

// Reduces each piece. Each target has a loop of its own for that.
template <class T>
struct Aggregate : Reducing<T> {
  using Shape = Custom;

  // A GPU's warp takes so many columns of one piece.
  static constexpr u32 kColumnsInWarp = 128;

  EDGEPACK_HD u32 column_tiles() const { return (u64{this->width} + kColumnsInWarp - 1) / kColumnsInWarp; }
  EDGEPACK_HD bool is_whole_row(Piece piece) const { return this->terms.rows[piece.item].degree <= kPieceSize; }

  // Where the sum of a piece that is not a whole row waits for FoldPieces, and where its weight does.
  EDGEPACK_HD T& partial_sum(u64 number, u32 column) const {
    if (!this->later) return this->result(number, column);
    return static_cast<T*>(this->partial_sums)[number * this->width + column];
  }

  EDGEPACK_HD double& partial_total(u64 number) const {
    return this->later ? this->later_totals[this->first_later + number] : this->first_totals[number];
  }
};
using AggregateFloats = Aggregate<float>;
using AggregateDoubles = Aggregate<double>;
EDGEPACK_OPERATION(AggregateFloats);
EDGEPACK_OPERATION(AggregateDoubles);

// Each item is a column of a piece. That of a row's first piece in the slice adds all the row's pieces there.
template <class T>
struct FoldPieces : Reducing<T> {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return this->later * this->width; }

  EDGEPACK_HD void operator()(u64 i) const {
    const Propagation& op = *this;
    u64 number = i / op.width, column = i % op.width;
    Piece piece = op.piece(number);
    if (number && piece.begin != kPieceSize) return;
    u64 row_begin = op.terms.offsets[piece.item];
    u64 row_end = row_begin + (op.terms.rows[piece.item].degree - 1) / kPieceSize;
    T& reduced = this->result(piece.item, column);
    T value = reduced;
    for (u64 end = lesser(row_end - op.first_later, op.later); number < end; ++number)
      value = this->combine(value, static_cast<const T*>(op.partial_sums)[number * op.width + column]);
    if (row_end <= op.first_later + op.later) {
      double total = op.first_totals[piece.item];
      for (u64 later = row_begin; later < row_end; ++later) total = sum(total, op.later_totals[later]);
      value = this->finish(piece.item, total)(value);
    }
    reduced = value;
  }
};
using FoldFloats = FoldPieces<float>;
using FoldDoubles = FoldPieces<double>;
EDGEPACK_OPERATION(FoldFloats);
EDGEPACK_OPERATION(FoldDoubles);

}  // namespace edgepack

#if !defined(__CUDACC__)

#include "ops/queue.h"

namespace edgepack {

template <class T>
int launch_pieces_as(Queue& queue, const Propagation& propagation) {
  Aggregate<T> aggregate{{propagation}};
  queue.launch(aggregate, aggregate.pieces() * aggregate.column_tiles() * kWarp);
  if (FoldPieces<T> fold{{propagation}}; fold.later) queue.launch(fold, fold.size());
  return queue.status;
}

// Reduces the first pieces of the window's rows, or a slice of their later ones.
inline int launch_pieces(Queue& queue, const Propagation& op) {
  return op.x.element == Element::kFloat64 ? launch_pieces_as<double>(queue, op) : launch_pieces_as<float>(queue, op);
}

}  // namespace edgepack

#endif
