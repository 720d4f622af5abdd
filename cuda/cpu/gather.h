// Gathering on the CPU: find a run of rows, and then copy each while later ones are being fetched.
#pragma once

#include "cpu/threads.h"
#include "ops/gather.h"

namespace edgepack::cpu {

template <class Coder>
inline void gather_row(const Gather& op, const char* source, char* out) {
  using Unit = typename Coder::Unit;
  if (source && op.step == sizeof(Unit)) {
    if (op.codec == Codec::kVerbatim) return void(std::memcpy(out, source, op.units * sizeof(Unit)));
    for (u32 j = 0; j < op.units; ++j) reinterpret_cast<Unit*>(out)[j] = Coder::decode(Coder::read(source, j));
  } else {
    for (u32 j = 0; j < op.units; ++j)
      *reinterpret_cast<Unit*>(out + j * op.step) = source ? Coder::decode(Coder::read(source, j)) : Unit{};
  }
}

inline void run(Gather shared, Custom, Workers& workers) {
  // The compiler vectorises a decoder better from single values.
  if (shared.codec != Codec::kVerbatim && shared.unit == 16) shared.units *= 4, shared.step = shared.unit = 4;
  constexpr u64 kRun = 256, kAhead = 8, kLine = 64, kTaskBytes = 256 << 10;
  u64 fetched = lesser(shared.stride, 8 * kLine);  // The hardware follows a longer row by itself.
  shared.with_codec([&](auto coder) {
    for_ranges(workers, shared.size(), kTaskBytes / (shared.stride + kLine) + 1, [&](u64 begin, u64 end) {
      const Gather op = shared;
      const char* sources[kRun];
      for (; begin < end; begin += kRun) {
        u64 count = lesser(kRun, end - begin);
        for (u64 i = 0; i < count; ++i) sources[i] = op.source(begin + i);
        for (u64 i = 0; i < count; ++i) {
          if (const char* later = i + kAhead < count ? sources[i + kAhead] : nullptr)
            for (u64 at = 0; at < fetched; at += kLine) __builtin_prefetch(later + at);
          gather_row<decltype(coder)>(op, sources[i], op.out + static_cast<i64>(begin + i) * op.pitch);
        }
      }
    });
  });
}

}  // namespace edgepack::cpu
