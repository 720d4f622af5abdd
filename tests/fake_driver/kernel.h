// What a running kernel needs of the stand-in. Only one grid runs at a time, under the driver's mutex.
#pragma once

#include <cstddef>
#include <cstdint>

namespace stand_in {

constexpr unsigned kMaxThreads = 256, kWarpSize = 32;

struct Kernel {
  const char* name;
  size_t parameter_size;
  void (*run_thread)(const void* parameter);
};

struct Grid {
  const Kernel* kernel;
  const void* parameter;
  unsigned blocks, threads;
  bool miscalculates;
};

// The thread that is running.
inline Grid grid;
inline unsigned block_index, thread_index;

// kernels.cpp
const Kernel* find_kernel(const char* name);

// fibres.cpp
void run_grid(const Grid& launch);
void sync_threads();
std::uint64_t shuffle(unsigned mask, std::uint64_t value, unsigned source_lane);
void maybe_yield();
[[noreturn]] void die(const char* reason);

// queue.cpp
enum class Load { kSound, kCorrupt, kIllegal };
Load classify(const void* address);

}  // namespace stand_in
