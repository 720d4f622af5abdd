// Skip-gram pairs of finished walks: count each cell's contexts, list them, and draw their negatives.
#pragma once

#include "ops/node_draw.h"
#include "ops/operation.h"
#include "ops/prefix.h"
#include "walks/walk.h"

namespace edgepack {

struct NegativeSource {
  Keys keys;
  NodeDraw draw;
};

struct SkipGram {
  WalkArray visited, lengths;  // `visited` holds keys or indices, which the pairs copy.
  u64 walks;
  u32 columns, window;
  bool shrink;
  const u32* types;  // Column c holds the node type types[c % period].
  u32 period;
  const u32* allowed;  // For each type of centre, period + 1 running counts of the columns it may pair with; or null.
  const NegativeSource* sources;  // By node type.
  u32 k;
  bool as_keys;
  Random random;
  Status* status;
  Prefix<u64> offsets;
  WalkArray center, context, negatives;
  WalkArray center_type, context_type;  // Their data is null for a graph without types.

  // A centre's column, and the columns [begin, end) around it.
  struct Window {
    u32 column, begin, end;
  };

  EDGEPACK_HD u64 items() const { return walks * columns; }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }

  EDGEPACK_HD Window around(u64 cell) const {
    u64 walk = cell / columns;
    u32 column = cell - walk * columns;
    u32 length = lesser<u64>(lengths.get(walk), columns);  // The caller can write to the walks.
    if (column >= length) return {column, column, column + 1};
    u32 radius = shrink ? 1 + random[1][cell].below(window) : window;
    return {column, column - lesser(radius, column), column + 1 + lesser(radius, length - 1 - column)};
  }

  // How many of the columns before `end` hold a type that the one in `column` may pair with.
  EDGEPACK_HD u32 partners(u32 column, u32 end) const {
    if (!allowed) return end;
    const u32* counts = allowed + u64{type_of(column)} * (period + 1);
    return end / period * load(counts + period) + load(counts + end % period);
  }

  EDGEPACK_HD u32 type_of(u32 column) const { return load(types + column % period); }
};

struct CountPairs : SkipGram {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return items(); }
  EDGEPACK_HD u64 operator()(u64 cell) const {
    auto [column, begin, end] = around(cell);
    return partners(column, column) - partners(column, begin) + partners(column, end) - partners(column, column + 1);
  }
  EDGEPACK_HD void finish(u64 total) const { status->total = total; }
};
EDGEPACK_OPERATION(CountPairs);

struct ListPairs : SkipGram {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return status->total; }
  EDGEPACK_HD void operator()(u64 cell, u32 j, u64 pair) const {
    Window near = around(cell);
    u32 column = near.column, rank = partners(column, near.begin) + j, left = partners(column, column);
    if (rank >= left) rank += partners(column, column + 1) - left;  // Step over the centre.
    u32 other =
        allowed ? partition_point(near.begin, near.end, [&](u32 c) { return partners(column, c + 1) <= rank; }) : rank;
    center.set(pair, visited.get(cell));
    context.set(pair, visited.get(cell - column + other));
    if (center_type.data) {
      center_type.set(pair, type_of(column));
      context_type.set(pair, type_of(other));
    }
  }
};
EDGEPACK_OPERATION(ListPairs);

struct PairNegatives : SkipGram {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return status->total * k; }
  EDGEPACK_HD void operator()(u64 i) const {
    const NegativeSource& source = sources[context_type.data ? context_type.get(i / k) : 0];
    u32 index = source.draw(random[2][i]);
    negatives.set(i, as_keys ? source.keys.key(index) : index);
  }
};
EDGEPACK_OPERATION(PairNegatives);

}  // namespace edgepack
