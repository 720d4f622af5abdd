// The simulated machine, and what the files of the stand-in offer one another.
//
// One mutex guards all of it. A driver call holds it throughout, except while it waits in finish().
#pragma once

#include <cuda.h>

#include <array>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

namespace stand_in {

// A `gpu` is always a physical card. Only a CUdevice is an ordinal under CUDA_VISIBLE_DEVICES.
constexpr int kMaxGpus = 32;
constexpr int kHost = kMaxGpus;  // Stands where a GPU would, for pinned host memory.
constexpr size_t kGranularity = 2 << 20;

using GpuSet = std::uint64_t;
constexpr GpuSet only(int gpu) { return GpuSet{1} << gpu; }

// Handles are numbers that are never reused, so a dead or invented one is merely absent from its map.
using Id = std::uintptr_t;

struct Faults {
  CUresult init = CUDA_SUCCESS;
  int version = 13000;
  int nearest_node = 0;         // Only node 0 has memory.
  size_t addresses = SIZE_MAX;  // The most that all ranges together may reserve.
  bool no_numa_pages = false, no_host_pages = false, numa_pages_refused = false;
  std::array<size_t, kMaxGpus> taken{}, capability{}, watchdog{};  // Zero where there is no such fault.
  GpuSet no_vmm = 0, handles_refused = 0, jit_error = 0, wrong_bytes = 0, crash = 0;
  std::array<GpuSet, kMaxGpus> no_peer{}, drop_writes{}, bad_reads{}, hang{}, crash_copy{};  // [A] holds B.
};

// Physical memory, shared by its handles and mappings.
struct Chunk {
  Chunk() = default;
  Chunk(const Chunk&) = delete;
  ~Chunk();

  int home = kHost;
  bool numa = true;  // Whether host pages are HOST_NUMA ones, rather than plain HOST.
  size_t size = 0;
  size_t charged = 0;     // Zero if another process pays.
  int fd = -1;            // Kept only if the chunk may be exported.
  char* bytes = nullptr;  // A view that is always open, so that copies need no mprotect.
};

struct Mapping {
  size_t size;
  std::shared_ptr<Chunk> chunk;
  char* bytes;                              // The mapping's first byte in the chunk's open view.
  std::array<char, kHost + 1> rights = {};  // PROT_ bits for each GPU and for the host.
};

struct Range {
  size_t size;
  std::optional<CUdeviceptr> allocation;  // What cuMemAlloc returned, if it made this range.
};

// Operations that something must wait for. One that is no longer queued has run.
using Frontier = std::set<Id>;

struct Operation {
  enum Kind { kCopy, kKernel, kHostFunction } kind;
  std::function<void()> run;
  GpuSet touches = 0;  // Whose memory a copy reads or writes.
  int gpu = 0;
  Frontier after = {};
  bool running = false;
  std::thread::id thread = std::this_thread::get_id();  // That queued it.
};

// For each GPU, the last id given out before this thread last synchronised its context.
inline thread_local std::map<int, Id> synchronized_at;

// Captured operations, in the order of their capture. The `after` of each holds places in this list.
using Graph = std::vector<Operation>;

struct Executable {
  Graph graph;
  Id source;
  Frontier last_launch = {};
};

struct Capture {
  const struct Stream* origin;
  CUstreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  Graph nodes = {};
  bool invalid = false, ended = false;
};

// How far a stream has got, or had got when an event was recorded.
struct Progress {
  Frontier work;
  std::shared_ptr<Capture> capture;
  std::set<size_t> nodes;  // Every captured node that comes before this point.
};

struct Stream : Progress {
  enum Kind { kLegacy, kPerThread, kBlocking, kNonBlocking } kind;
  int gpu;
};

struct Event : Progress {
  int gpu;
  bool recorded = false;
};

struct Module {
  int gpu;
  const struct Kernel* kernels;
  std::map<std::string, Id> functions = {};
};

struct Function {
  Id module;
  const struct Kernel* kernel;
};

struct Context {
  int retained = 0;
  Id legacy = 0;
  Frontier orphans;  // Work of destroyed blocking streams, which the legacy stream still waits for.
};

struct Machine {
  std::mutex mutex;
  std::condition_variable_any changed;  // A host function has returned, or the faults were replaced.
  bool initialised = false, forked = false;

  int gpus = 0;
  size_t memory = 0;
  std::vector<int> visible;
  Faults faults;
  bool faults_replaced = false;

  std::array<Context, kMaxGpus> contexts;
  std::array<size_t, kHost + 1> used{};
  std::map<CUdeviceptr, Range> ranges;
  std::map<CUdeviceptr, Mapping> mappings;
  std::map<CUdeviceptr, Range> pinned;  // From cuMemHostAlloc.
  std::map<Id, std::shared_ptr<Chunk>> handles;
  std::map<Id, Stream> streams;
  std::map<Id, Event> events;
  std::map<Id, Module> modules;
  std::map<Id, Function> functions;
  std::map<Id, Operation> queued;
  std::map<Id, Graph> graphs;
  std::map<Id, Executable> executables;
  std::vector<std::string> violations;

  Id new_id() { return last_id += 16; }
  Id last_id = 1 << 16;
};

// Never destroyed: the driver is still called while the process exits.
inline Machine& machine = *new Machine;

inline thread_local std::vector<int> context_stack;
inline thread_local bool in_host_function = false;

// A call fails by throwing its CUresult, which the entry point returns.
inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw otherwise;
}

template <class T>
T& deref(T* pointer) {
  require(pointer);
  return *pointer;
}

template <class Map, class Handle>
auto& lookup(Map& map, Handle handle, CUresult otherwise = CUDA_ERROR_INVALID_HANDLE) {
  auto found = map.find((Id)handle);
  require(found != map.end(), otherwise);
  return found->second;
}

// Stores `value` under a new handle.
template <class Map, class Handle>
void create(Map& map, Handle* handle, typename Map::mapped_type value) {
  deref(handle) = (Handle)machine.new_id();
  map.emplace((Id)*handle, std::move(value));
}

template <class Map, class Predicate>
void erase_where(Map& map, Predicate doomed) {
  for (auto it = map.begin(); it != map.end();) it = doomed(*it) ? map.erase(it) : std::next(it);
}

// config.cpp
std::optional<Faults> parse_faults(const std::string& spec);
Faults faults_of_environment();
void configure();  // Follows the environment until cuInit has succeeded.

// device.cpp
int gpu_of(CUdevice device);
CUdevice ordinal_of(int gpu);
CUcontext context_of(int gpu);
int current_gpu();
bool can_access(int gpu, int home);
int capability_of(int gpu);  // 75 for 7.5.

// jit.cpp, or source.cpp
// The module's kernels, up to one without a name; or null, with the reason in `log`.
const Kernel* compile(const std::string& ptx, std::string& log);

// module.cpp
[[noreturn]] void crash();
Operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& launch);

// memory.cpp
struct Piece {
  char* bytes;
  size_t size;
  int home;
};
bool is_reserved(CUdeviceptr address);
int allocating_gpu(CUdeviceptr address);  // That of memory from cuMemAlloc, or else -1.
bool is_pinned(CUdeviceptr address);
// Splits a span by mapping. Throws unless `gpu` has `rights` over all of it.
std::vector<Piece> resolve(int gpu, CUdeviceptr address, size_t size, int rights);
void free_allocations(int gpu);

// stream.cpp
Stream& stream_of(CUstream handle);
Frontier& order_on(Stream& stream);  // Applies the implicit waits that a new command on the stream has.
void enqueue(CUstream handle, Operation operation);

// queue.cpp
Frontier work_on(int gpu);
void finish(const Frontier& work);  // May release the mutex, so hold no reference across it.

// capture.cpp
inline bool is_captured(const Progress& progress) { return progress.capture && !progress.capture->ended; }
void capture_node(Stream& stream, Operation operation);
void capture_wait(Stream& stream, const Event& event);
void refuse_if_captured(const Progress& progress, CUresult error);
void refuse_if_legacy_is_barred(const Stream& stream);
void refuse_if_unsafe_for_capture();

// entry.cpp
CUresult enter(const char* name, const std::function<void()>& body);
bool publish(const char* name, void* function);

template <auto body>
struct Entry;

template <class... Args, void (*body)(Args...)>
struct Entry<body> {
  static inline const char* name;
  static CUresult call(Args... args) {
    return enter(name, [&] { body(args...); });
  }
};

// Defines a driver call, and checks its parameters against cuda.h. `#call_name` is the name before cuda.h's
// macros add a version to it, which is the name that cuGetProcAddress is asked for.
#define DRIVER_CALL(call_name, ...)                                                              \
  static void call_name##_body(__VA_ARGS__);                                                     \
  static_assert(std::is_same_v<decltype(Entry<call_name##_body>::call), decltype(::call_name)>); \
  static const bool call_name##_published =                                                      \
      publish(Entry<call_name##_body>::name = #call_name, (void*)Entry<call_name##_body>::call); \
  static void call_name##_body(__VA_ARGS__)

}  // namespace stand_in
