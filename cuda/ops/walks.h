#pragma once

#define EDGEPACK_WALK_OPS(X)
