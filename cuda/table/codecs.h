// The list of codecs. table/lists.h and table/column.h say what a codec of each kind must provide.
//
// The first of each kind can store anything. The writer takes another only where it is smaller.
#pragma once

#include "table/any_codec.h"
#include "table/codecs/elias_fano_blocks.h"
#include "table/codecs/elias_fano_column.h"
#include "table/codecs/frame_of_reference.h"

namespace edgepack {

using ListCodec = AnyCodec<EliasFanoBlocks>;
using ColumnCodec = AnyCodec<FrameOfReference, EliasFanoColumn>;

}  // namespace edgepack
