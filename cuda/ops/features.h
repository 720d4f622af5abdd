#pragma once

#define EDGEPACK_FEATURE_OPS(X)
