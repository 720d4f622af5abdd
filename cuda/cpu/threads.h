// A process-wide pool of threads.
#pragma once

#include <atomic>
#include <thread>

#include "target.h"

namespace edgepack::cpu {

// Returns non-zero if the operation under way is to be abandoned, as after Ctrl-C.
using Poll = int (*)();

class Placer;

// The threads that run one operation. The one that made this object is among them, and it alone polls.
class Workers {
 public:
  using Task = void (*)(const void* context, u64 task);

  Placer* const placer;  // If it is not null, it follows the tasks that write a step's edges; see cpu/positions.h.

  Workers(int threads, Poll poll, Placer* placer) : placer(placer), threads_(threads), poll_(poll) {}

  // Runs tasks 0..count-1, and returns when all are done or, once interrupted, when those that had begun are.
  // A caller that finds the pool in use works alone. Tasks must not throw.
  void run(u64 count, Task task, const void* context) noexcept;

  // Polls if that is due, which takes a look at the clock. It is asked before each task, so only a task that may take
  // more than some milliseconds need ask too. Once it is true, the operation's results are never read.
  bool interrupted() noexcept;

 private:
  const int threads_;
  const Poll poll_;
  const std::thread::id caller_ = std::this_thread::get_id();
  std::atomic<bool> interrupted_{false};
};

// body(begin, end) for each run of `grain` items.
template <class Body>
void for_ranges(Workers& workers, u64 size, u64 grain, const Body& body) {
  auto task = [&](u64 t) { body(t * grain, lesser(size, (t + 1) * grain)); };
  workers.run((size + grain - 1) / grain,
              [](const void* context, u64 t) { (*static_cast<const decltype(task)*>(context))(t); }, &task);
}

}  // namespace edgepack::cpu
