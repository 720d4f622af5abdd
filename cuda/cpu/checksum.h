// The checksum of saved tables.
#pragma once

#include "target.h"

namespace edgepack::cpu {

// CRC-32C, which processors compute several times faster than zlib does its CRC-32.
u32 crc32c(const unsigned char* bytes, u64 size) noexcept;

}  // namespace edgepack::cpu
