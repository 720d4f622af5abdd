// Everything that the library exports: cuGetProcAddress, through which every call comes, and the controls.
#include <pthread.h>

#include <sstream>

#include "driver.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace stand_in {
namespace {

std::map<std::string_view, void*>& published() {
  static auto& table = *new std::map<std::string_view, void*>;
  return table;
}

auto& calls = *new std::map<std::string_view, size_t>;

struct {
  long countdown = 0;
  CUresult code = CUDA_SUCCESS;
  const char* victim = nullptr;
} failure;

// The thread that held the mutex does not exist in the child.
const int on_fork = pthread_atfork(nullptr, nullptr, [] {
  new (&machine.mutex) std::mutex;
  new (&machine.changed) std::condition_variable_any;
  machine.forked = machine.initialised;
});

// From these versions on, the name means a call with other parameters, which the stand-in lacks.
bool is_superseded(std::string_view name, int version) {
  return ((name == "cuCtxGetDevice" || name == "cuCtxSynchronize") && version >= 13000) ||
         (name == "cuStreamGetCtx" && version >= 12050);
}

// Keeps a control's answer alive until this thread asks again.
const char* reply(const std::ostringstream& text) {
  static thread_local std::string kept;
  return (kept = text.str()).c_str();
}

}  // namespace

bool publish(const char* name, void* function) { return published().emplace(name, function).second; }

CUresult enter(const char* name, const std::function<void()>& body) {
  std::string_view call = name;
  bool needs_init = call != "cuInit" && call != "cuDriverGetVersion";
  if (machine.forked && call != "cuDriverGetVersion") return CUDA_ERROR_NOT_INITIALIZED;
  if (in_host_function) return CUDA_ERROR_NOT_PERMITTED;

  std::lock_guard lock(machine.mutex);
  ++calls[call];
  // These only change the thread's own state, and no caller could recover from their failure.
  bool infallible = call == "cuCtxPopCurrent" || call == "cuThreadExchangeStreamCaptureMode";
  if (!infallible && failure.countdown > 0 && --failure.countdown == 0) {
    failure.victim = name;
    return failure.code;
  }
  if (needs_init && !machine.initialised) return CUDA_ERROR_NOT_INITIALIZED;
  try {
    body();
    return CUDA_SUCCESS;
  } catch (CUresult error) {
    return error;
  }
}

// Replaces the faults; null restores the environment's. Changes nothing if `spec` cannot be parsed.
EXPORT bool stand_in_set_faults(const char* spec) {
  std::lock_guard lock(machine.mutex);
  std::optional<Faults> faults = spec ? parse_faults(spec) : faults_of_environment();
  if (!faults) return false;
  machine.faults = *faults;
  machine.faults_replaced = spec;
  machine.changed.notify_all();
  return true;
}

// Makes the n-th call from now return `code`; 0 disarms. Returns the call that failed since the last arming.
EXPORT const char* stand_in_fail_call(long n, int code) {
  std::lock_guard lock(machine.mutex);
  const char* victim = failure.victim;
  failure = {n, static_cast<CUresult>(code), nullptr};
  return victim;
}

// A line for each call: its name and its count.
EXPORT const char* stand_in_calls() {
  std::lock_guard lock(machine.mutex);
  std::ostringstream text;
  for (auto [name, count] : calls) text << name << ' ' << count << '\n';
  return reply(text);
}

// A JSON object.
EXPORT const char* stand_in_live() {
  std::lock_guard lock(machine.mutex);
  configure();
  size_t streams = 0;
  for (auto& [id, stream] : machine.streams) {
    streams += stream.kind == Stream::kBlocking || stream.kind == Stream::kNonBlocking;
  }
  std::pair<const char*, size_t> counts[] = {
      {"ranges", machine.ranges.size()},
      {"handles", machine.handles.size()},
      {"mappings", machine.mappings.size()},
      {"events", machine.events.size()},
      {"streams", streams},
      {"modules", machine.modules.size()},
      {"graphs", machine.graphs.size() + machine.executables.size()},
      {"host_bytes", machine.used[kHost]},
      {"context_depth", context_stack.size()},
  };
  std::ostringstream text;
  text << '{';
  for (auto [name, count] : counts) text << '"' << name << "\": " << count << ", ";
  text << "\"device_bytes\": [";
  for (int gpu = 0; gpu < machine.gpus; ++gpu) text << (gpu ? ", " : "") << machine.used[gpu];
  text << "]}";
  return reply(text);
}

// A line for each violation. Clears the list.
EXPORT const char* stand_in_take_violations() {
  std::lock_guard lock(machine.mutex);
  std::ostringstream text;
  for (auto& violation : machine.violations) text << violation << '\n';
  machine.violations.clear();
  return reply(text);
}

// Fills the cache of compiled modules, without starting the driver. Returns the JIT log if that fails, or else null.
EXPORT const char* stand_in_compile(const char* ptx) {
  std::string log;
  return compile(ptx, log) ? nullptr : reply(std::ostringstream(log));
}

EXPORT long stand_in_queued() {
  std::lock_guard lock(machine.mutex);
  return machine.queued.size();
}

}  // namespace stand_in

EXPORT CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t,
                                 CUdriverProcAddressQueryResult* status) {
  if (!name || !function) return CUDA_ERROR_INVALID_VALUE;
  std::lock_guard lock(stand_in::machine.mutex);
  stand_in::configure();
  auto& table = stand_in::published();
  // The bindings ask for each call by the version that brought it, so an older driver finds none of the later ones.
  bool lacking = version > stand_in::machine.faults.version || stand_in::is_superseded(name, version);
  auto found = lacking ? table.end() : table.find(name);
  *function = found == table.end() ? nullptr : found->second;
  if (status) *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}
