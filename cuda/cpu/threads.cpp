#include "cpu/threads.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>

namespace edgepack::cpu {
namespace {

struct Job {
  Task task;
  const void* context;
  u64 count;
  std::atomic<u64> next{0};

  void work() {
    for (u64 t; (t = next.fetch_add(1, std::memory_order_relaxed)) < count;) task(context, t);
  }
};

class Pool {
 public:
  void run(Job& job, int helpers) {
    std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return job.work();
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
    while (working_.load(std::memory_order_acquire)) std::this_thread::yield();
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

  std::mutex turn_, mutex_;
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

void run_tasks(int threads, u64 count, Task task, const void* context) noexcept {
  Job job{task, context, count};
  if (threads > 1 && count > 1)
    pool->run(job, lesser<u64>(threads, count) - 1);
  else
    job.work();
}

}  // namespace edgepack::cpu
