// What a running kernel needs of the stand-in. Only one grid runs at a time, under the driver's mutex.
#pragma once

#include <cstddef>
#include <cstdint>

// A translated module is a library of its own, which links against these.
#pragma GCC visibility push(default)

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
extern Grid grid;
extern unsigned block_index, thread_index;

// fibres.cpp
// Returns the most loads that one thread made. They follow one another, so they stand for the kernel's time.
size_t run_grid(const Grid& launch);
void count_load();
void sync_threads();
std::uint64_t shuffle(unsigned mask, std::uint64_t value, unsigned source_lane);
unsigned ballot(unsigned mask, bool predicate);
void maybe_yield();
[[noreturn]] void die(const char* reason);

// queue.cpp
std::uint64_t load_global(std::uint64_t address, unsigned size);
void store_global(std::uint64_t address, unsigned size, std::uint64_t value);

inline void require_aligned(std::uint64_t address, unsigned size) {
  if (address & (size - 1)) die("an access to a misaligned address");
}

}  // namespace stand_in

#pragma GCC visibility pop
