// The blocks that frameworks have borrowed, and those that they have returned and may have again.
//
// Frameworks free on their own threads, under their own locks, and after Python has shut down. So nothing here
// calls Python or the driver, and no caller waits for the GIL while it holds this lock.
#pragma once

#include <pthread.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

struct CUstream_st;

namespace edgepack {

// PyTorch's name for the memory of CUDA graphs that share it. Zeros stand for no graph.
using GraphPool = std::pair<unsigned long long, unsigned long long>;
using StreamFilter = std::function<bool(CUstream_st*)>;

// A returned block may be lent again at once on the same stream, whose order protects it.
struct Shelf {
  int lender;
  GraphPool pool;
  uintptr_t stream;
  size_t size;

  auto place() const { return std::tie(lender, pool, stream); }
  bool operator<(const Shelf& other) const {
    return std::make_pair(place(), size) < std::make_pair(other.place(), other.size);
  }
};

struct Loan {
  uintptr_t address;
  Shelf shelf;
  std::vector<uintptr_t> other_streams;
};

class BlockCache {
 public:
  // Never destroyed: tensors are freed during exit too.
  static BlockCache& get() {
    static BlockCache* cache = [] {
      pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
      return new BlockCache;
    }();
    return *cache;
  }

  Shelf shelf(int lender, int device, size_t nbytes, uintptr_t stream) {
    std::lock_guard lock(mutex_);
    Shelf found{lender, {}, stream ? stream : kLegacyStream, (std::min(nbytes, SIZE_MAX / 2) + 511) & ~size_t{511}};
    for (const Capture& capture : captures_) {
      if (capture.device == device && capture.covers(reinterpret_cast<CUstream_st*>(stream))) found.pool = capture.pool;
    }
    return found;
  }

  // A returned block that is at most a quarter too large, or 0.
  uintptr_t reuse(const Shelf& wanted) {
    std::lock_guard lock(mutex_);
    auto best = idle_.lower_bound(wanted);
    if (best == idle_.end() || best->first.place() != wanted.place() || closed_.count(wanted.lender)) return 0;
    if (best->first.size > wanted.size + wanted.size / 4) return 0;
    uintptr_t address = best->second;
    loans_[address] = {address, best->first, {}};
    idle_.erase(best);
    return address;
  }

  void lend(uintptr_t address, const Shelf& shelf) {
    std::lock_guard lock(mutex_);
    loans_[address] = {address, shelf, {}};
  }

  // PyTorch also asks this of tensors that it did not allocate.
  void record_stream(uintptr_t address, uintptr_t stream) {
    std::lock_guard lock(mutex_);
    auto loan = loans_.find(address);
    stream = stream ? stream : kLegacyStream;
    if (loan == loans_.end() || loan->second.shelf.stream == stream) return;
    std::vector<uintptr_t>& others = loan->second.other_streams;
    if (std::find(others.begin(), others.end(), stream) == others.end()) others.push_back(stream);
  }

  void give_back(uintptr_t address) {
    std::lock_guard lock(mutex_);
    auto returned = loans_.extract(address);
    if (!returned) return;
    Loan& loan = returned.mapped();
    // That one handle names a different stream on each thread.
    if (loan.other_streams.empty() && loan.shelf.stream != kPerThreadStream) {
      idle_.emplace(loan.shelf, address);
    } else {
      unordered_.push_back(std::move(loan));
    }
  }

  // Takes the returned blocks that no one stream protects. Each can be used again once its streams have passed it.
  std::vector<Loan> take_unordered(int lender) {
    std::lock_guard lock(mutex_);
    return take_unordered_if([&](const Shelf& shelf) { return shelf.lender == lender && shelf.pool == GraphPool{}; });
  }

  // Takes every returned block that no graph can replay over. They can be used again once the device is idle.
  std::vector<uintptr_t> take_all(int lender) {
    std::lock_guard lock(mutex_);
    auto is_free = [&](const Shelf& shelf) { return shelf.lender == lender && !graphs_.count(shelf.pool); };
    std::vector<uintptr_t> taken;
    for (const Loan& loan : take_unordered_if(is_free)) taken.push_back(loan.address);
    for (auto block = idle_.begin(); block != idle_.end();) {
      if (is_free(block->first)) taken.push_back(block->second);
      block = is_free(block->first) ? idle_.erase(block) : std::next(block);
    }
    return taken;
  }

  void close(int lender) {
    std::lock_guard lock(mutex_);
    closed_.insert(lender);
  }

  void begin_capture(int device, GraphPool pool, StreamFilter covers) {
    std::lock_guard lock(mutex_);
    captures_.push_back({device, pool, std::move(covers)});
    graphs_.insert(pool);
  }

  void end_capture(int device, GraphPool pool) {
    std::lock_guard lock(mutex_);
    auto ended = [&](const Capture& capture) { return capture.device == device && capture.pool == pool; };
    captures_.erase(std::remove_if(captures_.begin(), captures_.end(), ended), captures_.end());
  }

  void drop_graph(GraphPool pool) {
    std::lock_guard lock(mutex_);
    if (auto graph = graphs_.find(pool); graph != graphs_.end()) graphs_.erase(graph);
  }

  // On any device: by default a capture bars every thread from waiting or polling.
  bool is_capturing() {
    std::lock_guard lock(mutex_);
    return !captures_.empty();
  }

  // Which lender serves PyTorch on a device, or -1.
  int route(int device) {
    std::lock_guard lock(mutex_);
    auto found = routes_.find(device);
    return found == routes_.end() ? -1 : found->second;
  }

  void set_routes(const std::map<int, int>& routes) {
    std::lock_guard lock(mutex_);
    routes_ = routes;
  }

 private:
  static constexpr uintptr_t kLegacyStream = 1, kPerThreadStream = 2;

  struct Capture {
    int device;
    GraphPool pool;
    StreamFilter covers;
  };

  template <class Wanted>
  std::vector<Loan> take_unordered_if(Wanted wanted) {
    auto rest = std::partition(unordered_.begin(), unordered_.end(), [&](Loan& loan) { return !wanted(loan.shelf); });
    std::vector<Loan> taken(rest, unordered_.end());
    unordered_.erase(rest, unordered_.end());
    return taken;
  }

  std::mutex mutex_;
  std::unordered_map<uintptr_t, Loan> loans_;
  std::multimap<Shelf, uintptr_t> idle_;
  std::vector<Loan> unordered_;
  std::vector<Capture> captures_;
  std::multiset<GraphPool> graphs_;  // An entry for each graph that can still be replayed.
  std::map<int, int> routes_;
  std::set<int> closed_;
};

}  // namespace edgepack
