// Runs a grid: one block at a time, a fibre for each thread, and a random ready fibre next at every switch.
//
// makecontext only starts the fibres. swapcontext makes a system call, so switches use the compiler's own setjmp and
// longjmp, which neither the C library nor a sanitizer intercepts.
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "kernel.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace stand_in {
namespace {

constexpr size_t kStackSize = 256 << 10;
constexpr std::uint64_t kUndefined = 0xa5a5a5a5a5a5a5a5;

struct Context {
  void* registers[5];
  const void* stack;
  size_t stack_size;
  void* frames;  // Those that AddressSanitizer keeps off the stack.
};

struct Fibre {
  Context state;
  // The shuffle that the thread waits in.
  unsigned mask, source_lane;
  std::uint64_t offered, received;
  unsigned votes;  // The lanes that offered something other than zero.
  size_t loads;
};

struct Warp {
  unsigned waiting, exited;  // Lane masks.
};

// Threads of the block, in no order.
struct Threads {
  unsigned size = 0, items[kMaxThreads];

  void add(unsigned thread) { items[size++] = thread; }
  unsigned take(unsigned at) {
    unsigned thread = items[at];
    items[at] = items[--size];
    return thread;
  }
};

Fibre fibres[kMaxThreads];
Warp warps[kMaxThreads / kWarpSize];
Threads ready, at_barrier;
unsigned alive;
size_t most_loads;
Context launcher;

// The seed is fixed, so a failure repeats.
unsigned random_below(unsigned bound) {
  static std::uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 32) * bound >> 32;
}

// AddressSanitizer must know which stack is in use. It tells us where the launcher's is, which depends on the thread.
#ifdef __SANITIZE_ADDRESS__
Context* left;
void leave(Context& from, const Context& to) {
  left = &from;
  __sanitizer_start_switch_fiber(&from.frames, to.stack, to.stack_size);
}
void arrive(void* frames) { __sanitizer_finish_switch_fiber(frames, &left->stack, &left->stack_size); }
#else
void leave(Context&, const Context&) {}
void arrive(void*) {}
#endif

// It may not share a function with the setjmp. Instrumented, it would wipe the red zones of the stack that it leaves.
__attribute__((noipa, no_sanitize_address)) void jump(Context& to) { __builtin_longjmp(to.registers, 1); }

// With `start`, `to` has not run yet.
void switch_to(Context& from, Context& to, const ucontext_t* start = nullptr) {
  leave(from, to);
  if (!__builtin_setjmp(from.registers)) start ? void(setcontext(start)) : jump(to);
  arrive(from.frames);
}

// Saves the caller in `state` and runs another fibre, or the launcher once the block has ended.
void suspend(Context& state) {
  if (!alive) return switch_to(state, launcher);
  if (!ready.size) die("deadlock: every thread waits at a barrier or a shuffle that others never reach");
  thread_index = ready.take(random_below(ready.size));
  switch_to(state, fibres[thread_index].state);
}

void suspend() { suspend(fibres[thread_index].state); }

// As in hardware, a barrier does not wait for threads that have exited.
void release_barrier_if_full() {
  if (at_barrier.size < alive) return;
  while (at_barrier.size) ready.add(at_barrier.take(0));
}

template <class Visit>
void for_each_lane(unsigned mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(__builtin_ctz(mask));
}

Fibre* own_warp() { return fibres + thread_index / kWarpSize * kWarpSize; }

void exit_thread() {
  Warp& warp = warps[thread_index / kWarpSize];
  warp.exited |= 1u << thread_index % kWarpSize;
  for_each_lane(warp.waiting, [&](unsigned lane) {
    if (own_warp()[lane].mask & warp.exited) die("a shuffle's mask names a lane that has exited");
  });
  --alive;
  release_barrier_if_full();
}

// A fibre parks itself once, and from then on serves its thread of every block.
void fibre_main() {
  arrive(nullptr);
  for (;;) {
    suspend();
    fibres[thread_index].loads = 0;
    grid.kernel->run_thread(grid.parameter);
    most_loads = std::max(most_loads, fibres[thread_index].loads);
    exit_thread();
  }
}

void start_fibre() {
  void* stack = mmap(nullptr, kStackSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED || mprotect(stack, getpagesize(), PROT_NONE)) die("no memory for a fibre's stack");
  ucontext_t context;
  getcontext(&context);
  context.uc_link = nullptr;
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = kStackSize - thread_index * 320;  // Staggered, or all share a few cache sets.
  makecontext(&context, fibre_main, 0);
  Context& state = fibres[thread_index].state;
  state.stack = stack, state.stack_size = kStackSize;
  switch_to(launcher, state, &context);
}

void run_block() {
  for (Warp& warp : warps) warp = {0, ~0u};
  for (unsigned thread = 0; thread < grid.threads; ++thread) {
    warps[thread / kWarpSize].exited &= ~(1u << thread % kWarpSize);
    ready.add(thread);
  }
  alive = grid.threads;
  suspend(launcher);
}

}  // namespace

Grid grid;
unsigned block_index, thread_index;

size_t run_grid(const Grid& launch) {
  static unsigned started = 0;
  grid = launch, most_loads = 0;
  for (; started < grid.threads; ++started) {
    thread_index = started;
    start_fibre();
  }
  std::vector<unsigned> blocks(grid.blocks);
  std::iota(blocks.begin(), blocks.end(), 0);
  for (; !blocks.empty(); blocks.pop_back()) {
    std::swap(blocks[random_below(blocks.size())], blocks.back());
    block_index = blocks.back();
    run_block();
  }
  grid = {};
  return most_loads;
}

void count_load() { ++fibres[thread_index].loads; }

void sync_threads() {
  at_barrier.add(thread_index);
  release_barrier_if_full();
  suspend();
}

// The last lane to arrive hands every lane its value, so a shuffle costs each thread one switch.
std::uint64_t shuffle(unsigned mask, std::uint64_t value, unsigned source_lane) {
  Fibre &self = fibres[thread_index], *lanes = own_warp();
  Warp& warp = warps[thread_index / kWarpSize];
  unsigned own_bit = 1u << thread_index % kWarpSize;
  if (!(mask & own_bit)) die("a shuffle's mask leaves out its caller");
  if (mask & warp.exited) die("a shuffle's mask names a lane that has exited");
  self.mask = mask, self.source_lane = source_lane, self.offered = value;
  warp.waiting |= own_bit;
  if ((warp.waiting & mask) == mask) {
    warp.waiting &= ~mask;
    unsigned votes = 0;
    for_each_lane(mask, [&](unsigned lane) { votes |= unsigned{lanes[lane].offered != 0} << lane; });
    for_each_lane(mask, [&](unsigned lane) {
      Fibre& fibre = lanes[lane];
      if (fibre.mask != mask) die("the lanes of a shuffle disagree about its mask");
      fibre.received = mask >> fibre.source_lane & 1 ? lanes[fibre.source_lane].offered : kUndefined;
      fibre.votes = votes;
      ready.add(&fibre - fibres);
    });
  }
  suspend();
  return self.received;
}

unsigned ballot(unsigned mask, bool predicate) {
  shuffle(mask, predicate, 0);
  return fibres[thread_index].votes;
}

void maybe_yield() {
  if (random_below(4)) return;
  ready.add(thread_index);
  suspend();
}

void die(const char* reason) {
  std::fprintf(stderr, "stand-in driver: %s", reason);
  if (grid.kernel) std::fprintf(stderr, " (%s, block %u, thread %u)", grid.kernel->name, block_index, thread_index);
  std::fputc('\n', stderr);
  std::abort();
}

}  // namespace stand_in
