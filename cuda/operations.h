// Every header that declares operations. Both targets are built from these.
#pragma once

#include "ops/copy.h"
#include "ops/degrees.h"
#include "ops/gather.h"
#include "ops/lookup.h"
#include "ops/neighbors.h"
#include "ops/slots.h"
#include "sampling/detached.h"
#include "sampling/emit.h"
#include "sampling/induced.h"
#include "sampling/links.h"
#include "sampling/methods.h"
#include "sampling/negatives.h"
#include "sampling/positions.h"
#include "sampling/seeds.h"
#include "walks/node2vec.h"
#include "walks/pairs.h"
