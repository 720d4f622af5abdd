// The blocks that frameworks have allocated, and those that they have freed and may reuse.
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

// What a request must match to reuse a freed block. On the same stream that is safe at once, since work runs in order.
struct BlockKey {
  int allocator;
  GraphPool pool;
  uintptr_t stream;
  size_t size;

  auto bin() const { return std::tie(allocator, pool, stream); }
  bool operator<(const BlockKey& other) const {
    return std::make_pair(bin(), size) < std::make_pair(other.bin(), other.size);
  }
};

struct CachedBlock {
  uintptr_t address;
  BlockKey key;
  std::vector<uintptr_t> other_streams;
};

class BlockCache {
 public:
  // The cache is never destroyed, because tensors are freed during exit too.
  static BlockCache& get() {
    static BlockCache* cache = [] {
      pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
      return new BlockCache;
    }();
    return *cache;
  }

  BlockKey key_for(int allocator, int device, size_t nbytes, uintptr_t stream) {
    std::lock_guard lock(mutex_);
    BlockKey found{
        allocator, {}, stream ? stream : kLegacyStream, (std::min(nbytes, SIZE_MAX / 2) + 511) & ~size_t{511}};
    for (const Capture& capture : captures_) {
      if (capture.device == device && capture.covers(reinterpret_cast<CUstream_st*>(stream))) found.pool = capture.pool;
    }
    return found;
  }

  // Takes a freed block that is at most a quarter too large, and returns its address or 0.
  uintptr_t reuse(const BlockKey& wanted) {
    std::lock_guard lock(mutex_);
    auto best = free_.lower_bound(wanted);
    if (best == free_.end() || best->first.bin() != wanted.bin() || closed_.count(wanted.allocator)) return 0;
    if (best->first.size > wanted.size + wanted.size / 4) return 0;
    uintptr_t address = best->second;
    live_[address] = {address, best->first, {}};
    free_.erase(best);
    return address;
  }

  void add(uintptr_t address, const BlockKey& key) {
    std::lock_guard lock(mutex_);
    live_[address] = {address, key, {}};
  }

  // PyTorch also asks this of tensors that it did not allocate.
  void record_stream(uintptr_t address, uintptr_t stream) {
    std::lock_guard lock(mutex_);
    auto block = live_.find(address);
    stream = stream ? stream : kLegacyStream;
    if (block == live_.end() || block->second.key.stream == stream) return;
    std::vector<uintptr_t>& others = block->second.other_streams;
    if (std::find(others.begin(), others.end(), stream) == others.end()) others.push_back(stream);
  }

  void free(uintptr_t address) {
    std::lock_guard lock(mutex_);
    auto returned = live_.extract(address);
    if (!returned) return;
    CachedBlock& block = returned.mapped();
    // The per-thread handle names a different stream on each thread, so it orders nothing between them.
    if (block.other_streams.empty() && block.key.stream != kPerThreadStream) {
      free_.emplace(block.key, address);
    } else {
      multi_stream_.push_back(std::move(block));
    }
  }

  // Takes the freed blocks that several streams used. Each can be used again once its streams have passed it.
  std::vector<CachedBlock> take_multi_stream(int allocator) {
    std::lock_guard lock(mutex_);
    return take_multi_stream_if(
        [&](const BlockKey& key) { return key.allocator == allocator && key.pool == GraphPool{}; });
  }

  // Takes every freed block that no graph can replay over. They can be used again once the device is idle.
  std::vector<uintptr_t> take_all(int allocator) {
    std::lock_guard lock(mutex_);
    auto is_free = [&](const BlockKey& key) { return key.allocator == allocator && !graphs_.count(key.pool); };
    std::vector<uintptr_t> taken;
    for (const CachedBlock& block : take_multi_stream_if(is_free)) taken.push_back(block.address);
    for (auto block = free_.begin(); block != free_.end();) {
      if (is_free(block->first)) taken.push_back(block->second);
      block = is_free(block->first) ? free_.erase(block) : std::next(block);
    }
    return taken;
  }

  void close(int allocator) {
    std::lock_guard lock(mutex_);
    closed_.insert(allocator);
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

  // This covers every device, because by default a capture bars every thread from waiting or polling.
  bool is_capturing() {
    std::lock_guard lock(mutex_);
    return !captures_.empty();
  }

  // Which allocator serves PyTorch on a device, or -1.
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
  std::vector<CachedBlock> take_multi_stream_if(Wanted wanted) {
    auto rest = std::partition(multi_stream_.begin(), multi_stream_.end(),
                               [&](CachedBlock& block) { return !wanted(block.key); });
    std::vector<CachedBlock> taken(rest, multi_stream_.end());
    multi_stream_.erase(rest, multi_stream_.end());
    return taken;
  }

  std::mutex mutex_;
  std::unordered_map<uintptr_t, CachedBlock> live_;
  std::multimap<BlockKey, uintptr_t> free_;
  std::vector<CachedBlock> multi_stream_;
  std::vector<Capture> captures_;
  std::multiset<GraphPool> graphs_;  // This has an entry for each graph that can still be replayed.
  std::map<int, int> routes_;
  std::set<int> closed_;
};

}  // namespace edgepack
