// The CPU's side of a Queue.
#pragma once

#include "cpu/threads.h"
#include "ops/queue.h"

namespace edgepack::cpu {

struct Settings {
  int threads;
  Poll poll;  // If it has an operation abandoned, that launch fails.
};

// Each launch on this queue has ended when it returns. The settings must outlive the queue.
Queue make_queue(Settings& settings);

}  // namespace edgepack::cpu
