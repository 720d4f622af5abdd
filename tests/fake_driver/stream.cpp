// Streams and events. Neither holds work: each is a frontier in the graph of queued operations.
#include "driver.h"

namespace stand_in {
namespace {

thread_local std::array<Id, kMaxGpus> per_thread_streams{};

// Drops what has run, and says whether that was everything.
bool prune(Frontier& work) {
  erase_where(work, [](Id id) { return !machine.queued.count(id); });
  return work.empty();
}

void merge(Frontier& into, Frontier& from) {
  prune(from);
  into.insert(from.begin(), from.end());
}

Stream& default_stream(Id& id, Stream::Kind kind, int gpu) {
  if (!machine.streams.count(id)) create(machine.streams, &id, {{}, kind, gpu});
  return machine.streams.at(id);
}

Stream& legacy_stream(int gpu) { return default_stream(machine.contexts[gpu].legacy, Stream::kLegacy, gpu); }

// What a query or a synchronise asks about.
Frontier& awaited(CUstream handle) {
  Stream& stream = stream_of(handle);
  refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  refuse_if_legacy_is_barred(stream);
  refuse_if_unsafe_for_capture();
  return stream.kind == Stream::kLegacy ? order_on(stream) : stream.work;
}

Frontier& awaited(CUevent handle) {
  Event& event = lookup(machine.events, handle);
  refuse_if_captured(event, CUDA_ERROR_CAPTURED_EVENT);
  require(!event.capture);
  refuse_if_unsafe_for_capture();
  return event.work;
}

}  // namespace

Stream& stream_of(CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY) return legacy_stream(current_gpu());
  if (handle != CU_STREAM_PER_THREAD) {
    // A real handle is a pointer to freed memory by then, which need not give an error.
    if (!machine.streams.count(reinterpret_cast<Id>(handle))) machine.violations.push_back("a dead stream was used");
    return lookup(machine.streams, handle);
  }
  int gpu = current_gpu();
  return default_stream(per_thread_streams[gpu], Stream::kPerThread, gpu);
}

Frontier& order_on(Stream& stream) {
  refuse_if_legacy_is_barred(stream);
  prune(stream.work);
  if (stream.kind == Stream::kLegacy) {
    merge(stream.work, machine.contexts[stream.gpu].orphans);
    for (auto& [id, other] : machine.streams) {
      bool blocks = other.kind == Stream::kBlocking || other.kind == Stream::kPerThread;
      if (blocks && other.gpu == stream.gpu) merge(stream.work, other.work);
    }
  } else if (stream.kind != Stream::kNonBlocking) {
    merge(stream.work, legacy_stream(stream.gpu).work);
  }
  return stream.work;
}

void enqueue(CUstream handle, Operation operation) {
  Stream& stream = stream_of(handle);
  operation.gpu = stream.gpu;
  if (is_captured(stream)) return capture_node(stream, std::move(operation));
  operation.after = std::move(order_on(stream));
  Id id;
  create(machine.queued, &id, std::move(operation));
  stream.work = {id};
}

DRIVER_CALL(cuStreamCreate, CUstream* handle, unsigned flags) {
  require(flags <= CU_STREAM_NON_BLOCKING);
  create(machine.streams, handle, {{}, flags ? Stream::kNonBlocking : Stream::kBlocking, current_gpu()});
}

// The stream's work outlives it.
DRIVER_CALL(cuStreamDestroy, CUstream handle) {
  Stream& stream = lookup(machine.streams, handle);
  if (stream.kind == Stream::kBlocking) merge(machine.contexts[stream.gpu].orphans, stream.work);
  if (is_captured(stream) && stream.capture->origin == &stream) stream.capture->ended = true;
  machine.streams.erase(reinterpret_cast<Id>(handle));
}

DRIVER_CALL(cuStreamGetCtx, CUstream handle, CUcontext* context) { deref(context) = context_of(stream_of(handle).gpu); }

DRIVER_CALL(cuStreamQuery, CUstream handle) { require(prune(awaited(handle)), CUDA_ERROR_NOT_READY); }

DRIVER_CALL(cuStreamSynchronize, CUstream handle) { finish(awaited(handle)); }

DRIVER_CALL(cuStreamWaitEvent, CUstream handle, CUevent event_handle, unsigned flags) {
  Stream& stream = stream_of(handle);
  Event& event = lookup(machine.events, event_handle);
  require(flags == 0);
  if (is_captured(stream) || event.capture) return capture_wait(stream, event);
  merge(order_on(stream), event.work);
}

DRIVER_CALL(cuLaunchHostFunc, CUstream handle, CUhostFn function, void* argument) {
  require(function);
  enqueue(handle, {Operation::kHostFunction, [=] { function(argument); }});
}

DRIVER_CALL(cuEventCreate, CUevent* handle, unsigned flags) {
  require(!(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)));
  create(machine.events, handle, {{}, current_gpu()});
}

DRIVER_CALL(cuEventDestroy, CUevent handle) {
  require(machine.events.erase(reinterpret_cast<Id>(handle)), CUDA_ERROR_INVALID_HANDLE);
}

DRIVER_CALL(cuEventRecord, CUevent handle, CUstream stream_handle) {
  Stream& stream = stream_of(stream_handle);
  Event& event = lookup(machine.events, handle);
  require(event.gpu == stream.gpu, CUDA_ERROR_INVALID_HANDLE);
  if (is_captured(stream)) {
    require(!stream.capture->invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    event = {{{}, stream.capture, stream.nodes}, event.gpu, true};
  } else {
    event = {{order_on(stream), nullptr, {}}, event.gpu, true};
  }
}

DRIVER_CALL(cuEventQuery, CUevent handle) { require(prune(awaited(handle)), CUDA_ERROR_NOT_READY); }

DRIVER_CALL(cuEventSynchronize, CUevent handle) { finish(awaited(handle)); }

}  // namespace stand_in
