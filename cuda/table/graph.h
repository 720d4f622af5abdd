// The view of a graph table that operations take by value.
#pragma once

#include "table/keys.h"
#include "table/lists.h"

namespace edgepack {

struct Graph {
  Keys keys;
  Lists lists;
};

}  // namespace edgepack
