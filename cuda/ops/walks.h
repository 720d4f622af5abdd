// The operations of random walks and of their skip-gram pairs.
#pragma once

#include "ops/node2vec.h"
#include "ops/pairs.h"
#include "ops/walk.h"

#define EDGEPACK_WALK_OPS(X) \
  X(UniformWalk)             \
  X(PathWalk)                \
  X(Node2vecWalk)            \
  X(CountPairs)              \
  X(ListPairs)               \
  X(PairNegatives)
