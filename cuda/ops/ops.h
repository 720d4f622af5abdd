// The list of operations. Both targets, and the stand-in driver, build their dispatch from it.
#pragma once

#include "ops/admit.h"
#include "ops/copy.h"
#include "ops/count.h"
#include "ops/draw.h"
#include "ops/emit.h"
#include "ops/features.h"
#include "ops/induced.h"
#include "ops/links.h"
#include "ops/lookup.h"
#include "ops/negatives.h"
#include "ops/neighbors.h"
#include "ops/plant.h"
#include "ops/rank.h"
#include "ops/relabel.h"
#include "ops/walks.h"
#include "ops/weighted.h"

#define EDGEPACK_OPS(X)   \
  X(Clear)                \
  X(Plant)                \
  X(Replant)              \
  X(FindLinks)            \
  X(DrawNegatives)        \
  X(WeighNegatives)       \
  X(PickNegatives)        \
  X(BidLinks)             \
  X(RankLinks)            \
  X(PlaceLinks)           \
  X(Count)                \
  X(CountChoices)         \
  X(DrawNarrow)           \
  X(ClearProposals)       \
  X(Propose)              \
  X(DrawWide)             \
  X(PickWeighted)         \
  X(PickSuccessive)       \
  X(DropOwnLinks)         \
  X(Keep)                 \
  X(Admit)                \
  X(BidInTrees)           \
  X(Rank)                 \
  X(Relabel)              \
  X(Emit)                 \
  X(EmitPositions)        \
  X(InsertMembers)        \
  X(CountMembers)         \
  X(CountCandidates)      \
  X(CountInduced)         \
  X(ListInduced)          \
  X(Index)                \
  X(Contains)             \
  X(Degree)               \
  X(HasEdges)             \
  X(KeysAt)               \
  X(KeyRange)             \
  X(CountNeighbors)       \
  X(ListOffsets)          \
  X(ListNeighbors)        \
  X(Copy)                 \
  EDGEPACK_FEATURE_OPS(X) \
  EDGEPACK_WALK_OPS(X)

namespace edgepack {

enum class Op {
#define X(Type) Type,
  EDGEPACK_OPS(X)
#undef X
};

}  // namespace edgepack
