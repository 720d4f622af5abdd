// Runs queued work, no sooner and no more of it than a synchronise needs, and shows kernels their memory.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "driver.h"
#include "kernel.h"

namespace stand_in {
namespace {

// Memory as the kernels of one GPU see it. It stays open from one launch to the next, and is shut before anything
// else can take the mutex.
class Window {
 public:
  ~Window() { shut(); }

  void open(int gpu) {
    if (gpu == gpu_) return;
    shut();
    gpu_ = gpu;
    for (auto& [start, mapping] : machine.mappings) {
      if (!mapping.rights[gpu]) continue;
      bool corrupt = machine.faults.bad_reads[gpu] & only(mapping.chunk->home);
      Span span{start, start + mapping.size, mapping.rights[gpu], mapping.rights[kHost], corrupt};
      if (!spans_.empty() && spans_.back().continues_into(span)) {
        spans_.back().end = span.end;
      } else {
        spans_.push_back(span);
      }
    }
    for (const Span& span : spans_) span.protect(span.rights | span.host_rights);
  }

  void shut() {
    for (const Span& span : spans_) span.protect(span.host_rights);
    spans_.clear();
    gpu_ = -1;
  }

  // Returns whether loads from there are corrupted.
  bool check(CUdeviceptr address, unsigned size, int rights) const {
    require_aligned(address, size);
    auto span = std::partition_point(spans_.begin(), spans_.end(), [=](auto& s) { return s.end <= address; });
    if (span != spans_.end() && address >= span->begin && span->rights & rights) return span->corrupt;
    if (is_pinned(address)) return false;
    die(rights == PROT_READ ? "a load from an address that is not this GPU's to read"
                            : "a store to an address that is not this GPU's to write");
  }

 private:
  // Adjacent mappings that are alike, for which one system call does.
  struct Span {
    CUdeviceptr begin, end;
    int rights, host_rights;
    bool corrupt;

    bool continues_into(const Span& next) const {
      return end == next.begin && rights == next.rights && host_rights == next.host_rights && corrupt == next.corrupt;
    }
    void protect(int protection) const {
      CUdeviceptr page = begin - begin % getpagesize();
      if (mprotect(reinterpret_cast<void*>(page), end - page, protection)) die("mprotect failed");
    }
  };

  std::vector<Span> spans_;
  int gpu_ = -1;
};

const Window* kernels_window;

// The two usual sizes are spelt out so that they compile to a move rather than to a call.
void copy_small(void* to, const void* from, unsigned size) {
  size == 8 ? std::memcpy(to, from, 8) : size == 4 ? std::memcpy(to, from, 4) : std::memcpy(to, from, size);
}

// Without the mutex: the function may wait for Python's lock, whose holder may be calling the driver.
void run_host_function(Operation& operation) {
  operation.running = in_host_function = true;
  auto run = std::move(operation.run);
  machine.mutex.unlock();
  run();
  machine.mutex.lock();
  in_host_function = false;
  machine.changed.notify_all();
}

void run(Operation& operation, Window& window) {
  switch (operation.kind) {
    case Operation::kKernel:
      window.open(operation.gpu);
      kernels_window = &window;
      return operation.run();
    case Operation::kHostFunction:
      window.shut();
      return run_host_function(operation);
    case Operation::kCopy:
      try {
        return operation.run();
      } catch (CUresult) {
        machine.violations.push_back("a copy on GPU " + std::to_string(operation.gpu) +
                                     " ran after its memory was taken away");
      }
  }
}

// Lets a test wait for a hang itself, rather than guess how long it takes to reach.
void log_hang() {
  if (const char* path = std::getenv("STAND_IN_HANG_LOG")) std::ofstream(path, std::ios::app) << getpid() << '\n';
}

}  // namespace

std::uint64_t load_global(std::uint64_t address, unsigned size) {
  bool corrupt = kernels_window->check(address, size, PROT_READ);
  count_load();
  std::uint64_t value = 0;
  copy_small(&value, reinterpret_cast<void*>(address), size);
  return value ^ corrupt;
}

void store_global(std::uint64_t address, unsigned size, std::uint64_t value) {
  kernels_window->check(address, size, PROT_WRITE);
  copy_small(reinterpret_cast<void*>(address), &value, size);
}

Frontier work_on(int gpu) {
  Frontier work;
  for (auto& [id, operation] : machine.queued) {
    if (operation.gpu == gpu) work.insert(work.end(), id);
  }
  return work;
}

// Depth first from the newest operation, so that work which nothing orders runs in the reverse of the order
// in which it was issued.
void finish(const Frontier& work) {
  Window window;
  std::vector<Id> stack(work.begin(), work.end());
  while (!stack.empty()) {
    Id id = stack.back();
    auto found = machine.queued.find(id);
    if (found == machine.queued.end()) {
      stack.pop_back();
      continue;
    }
    Operation& operation = found->second;
    erase_where(operation.after, [](Id before) { return !machine.queued.count(before); });
    if (!operation.after.empty()) {
      stack.insert(stack.end(), operation.after.begin(), operation.after.end());
    } else if (operation.running || machine.faults.hang[operation.gpu] & operation.touches) {
      if (!operation.running) log_hang();
      window.shut();
      machine.changed.wait(machine.mutex);
    } else {
      run(operation, window);
      machine.queued.erase(id);
    }
  }
}

}  // namespace stand_in
