#include "cpu/threads.h"

#include <pthread.h>
#include <time.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

namespace edgepack::cpu {
namespace {

// A poll takes Python's lock, and may wait 5 ms for it if another thread is busy.
constexpr i64 kPollMilliseconds = 50;

// It outlasts an operation, since a long call may be made of many short ones.
thread_local i64 next_poll = 0;

// The coarse clock is a read of memory.
i64 milliseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return i64{now.tv_sec} * 1000 + now.tv_nsec / 1000000;
}

struct Job {
  Workers& workers;
  Workers::Task task;
  const void* context;
  u64 count;
  std::atomic<u64> next{0};

  void work() {
    for (u64 t; (t = next.fetch_add(1, std::memory_order_relaxed)) < count && !workers.interrupted();) task(context, t);
  }
};

class Pool {
 public:
  void run(Job& job, int helpers) {
    if (in_use_.exchange(true, std::memory_order_acquire)) return job.work();
    hire(helpers);
    {
      std::lock_guard lock(mutex_);
      job_ = &job;
      seats_ = helpers;
    }
    for (int i = 0; i < helpers; ++i) wake_.notify_one();
    job.work();
    {
      // Nobody may join from here on, so a helper that is slow to wake is never waited for.
      std::lock_guard lock(mutex_);
      seats_ = 0;
    }
    while (working_.load(std::memory_order_acquire)) {
      job.workers.interrupted();  // A helper in a long task learns of an interrupt only if this thread polls.
      std::this_thread::yield();
    }
    in_use_.store(false, std::memory_order_release);
  }

 private:
  // The steps of a batch follow each other faster than a sleeping thread wakes.
  static constexpr std::chrono::microseconds kSpin{100};

  void hire(int helpers) {
    try {
      for (; hired_ < helpers; ++hired_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      // The system has no more threads; those we have do all the work.
    }
  }

  void serve() {
    for (;;) {
      auto until = std::chrono::steady_clock::now() + kSpin;
      while (!seats_ && std::chrono::steady_clock::now() < until) std::this_thread::yield();
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [this] { return seats_ > 0; });
      --seats_;
      ++working_;
      Job* job = job_;
      lock.unlock();
      job->work();
      working_.fetch_sub(1, std::memory_order_release);
    }
  }

  std::atomic<bool> in_use_{false};  // Not a mutex: a poll may start another operation on the same thread.
  std::mutex mutex_;
  std::condition_variable wake_;
  Job* job_ = nullptr;
  int hired_ = 0;
  std::atomic<int> seats_{0}, working_{0};
};

// Never destroyed, since its threads outlive main. A forked child has none of them, and starts afresh.
alignas(Pool) char storage[sizeof(Pool)];
Pool* const pool = [] {
  pthread_atfork(nullptr, nullptr, [] { new (storage) Pool; });
  return new (storage) Pool;
}();

}  // namespace

void Workers::run(u64 count, Task task, const void* context) noexcept {
  Job job{*this, task, context, count};
  if (threads_ > 1 && count > 1)
    pool->run(job, lesser<u64>(threads_, count) - 1);
  else
    job.work();
}

bool Workers::interrupted() noexcept {
  if (interrupted_.load(std::memory_order_relaxed)) return true;
  if (std::this_thread::get_id() != caller_ || milliseconds() < next_poll) return false;
  bool abandon = poll_();
  next_poll = milliseconds() + kPollMilliseconds;
  interrupted_.store(abandon, std::memory_order_relaxed);
  return abandon;
}

}  // namespace edgepack::cpu
