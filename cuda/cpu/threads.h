// A process-wide pool of threads.
#pragma once

#include "target.h"

namespace edgepack::cpu {

using Task = void (*)(const void* context, u64 task);

// Runs tasks 0..count-1 on up to `threads` threads, the caller's among them, and returns when all are done.
// A caller that finds the pool in use works alone. Tasks must not throw.
void run_tasks(int threads, u64 count, Task task, const void* context) noexcept;

// body(begin, end) for each stretch of `grain` items.
template <class Body>
void for_ranges(int threads, u64 size, u64 grain, const Body& body) {
  auto task = [&](u64 t) { body(t * grain, lesser(size, (t + 1) * grain)); };
  run_tasks(
      threads, (size + grain - 1) / grain,
      [](const void* context, u64 t) { (*static_cast<const decltype(task)*>(context))(t); }, &task);
}

}  // namespace edgepack::cpu
