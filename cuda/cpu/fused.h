// Runs a whole step with fewer passes than a GPU needs; see Queue::fuse_step.
#pragma once

#include <atomic>
#include <numeric>
#include <optional>
#include <thread>

#include "cpu/choose.h"
#include "cpu/launch.h"
#include "cpu/positions.h"
#include "cpu/uniform.h"
#include "sampling/step.h"

namespace edgepack::cpu {

// Gives each task the sum of what the tasks before it counted. A task waits only until the one before it has counted.
class RunningSum {
 public:
  // Returns nothing if the operation has been interrupted, as that task may then never run.
  std::optional<u64> add(u64 task, u64 count, Workers& workers) {
    while (turn_.load(std::memory_order_acquire) != task) {
      if (workers.interrupted()) return {};
      std::this_thread::yield();
    }
    u64 before = std::exchange(total_, total_ + count);
    turn_.store(task + 1, std::memory_order_release);
    return before;
  }

  u64 total() const { return total_; }

 private:
  std::atomic<u64> turn_{0};
  u64 total_ = 0;
};

// Counts and draws task by task, so that a row is decoded while its header is still in the cache and the TLB.
inline void count_and_draw(const CountPicks& shared, const Uniform& draw, const ToEdges& out, Workers& workers) {
  RunningSum picks;
  u64 grain = centers_in_task(draw.fanout), *counts = shared.offsets.within;
  for_edge_ranges(workers, shared.size(), grain, [&](u64 begin, u64 end) -> u32 {
    const CountPicksInTime count{shared};
    count.time ? count_picks(count, begin, end, counts) : count_picks<CountPicks>(count, begin, end, counts);
    auto first_pick = picks.add(begin / grain, std::accumulate(counts + begin, counts + end, u64{0}), workers);
    if (!first_pick) return 0;
    EdgeSink sink(draw, out, *first_pick);
    draw_narrow(draw, sink, begin, end);
    return sink.finish();
  });
  shared.finish(picks.total());
}

// The back end of the queue that a step's first two stages are launched on. A Placer follows them. It also holds back
// the usual count, in case narrow draws come next.
class FusedStep {
 public:
  using Execute = void (*)(const Launch& launch, Workers& workers);

  FusedStep(const Settings& settings, const Placing& placing, Execute execute)
      : placer_(placing), workers_(settings.threads, settings.poll, &placer_), execute_(execute) {}

  Queue queue() {
    return {[](void* step, const Launch& launch, u64) { return static_cast<FusedStep*>(step)->submit(launch); },
            nullptr, this};
  }

 private:
  template <class Op>
  static const Op* as(const Launch& launch) {
    constexpr u64 kId = operation_id(operation_name<Op>());
    return launch.id == kId ? static_cast<const Op*>(launch.arguments) : nullptr;
  }

  int submit(const Launch& launch) {
    std::optional<CountPicks> count = std::exchange(held_, std::nullopt);
    if (auto* draw = as<DrawNarrowEdges>(launch); draw && count) {
      count_and_draw(*count, *draw, draw->out, workers_);
    } else if (auto* draw = as<DrawNarrowColumns>(launch); draw && count) {
      count_and_draw(*count, *draw, draw->out, workers_);
    } else {
      if (count)
        count->time ? run(CountPicksInTime{*count}, ScanOfRows{}, workers_) : run(*count, ScanOfRows{}, workers_);
      if (auto* plain = as<CountPicks>(launch))
        held_ = *plain;
      else if (auto* in_time = as<CountPicksInTime>(launch))
        held_ = *in_time;
      else if (!workers_.interrupted())
        execute_(launch, workers_);
    }
    return workers_.interrupted() ? -1 : 0;
  }

  Placer placer_;
  Workers workers_;
  const Execute execute_;
  std::optional<CountPicks> held_;
};

}  // namespace edgepack::cpu
