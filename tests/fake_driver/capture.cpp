// The rules of stream capture, and the making and replay of graphs.
#include "driver.h"

namespace stand_in {
namespace {

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// The capturing stream that the legacy stream would implicitly wait for, if there is one.
const Stream* barring(const Stream& stream) {
  if (stream.kind != Stream::kLegacy) return nullptr;
  for (auto& [id, other] : machine.streams) {
    if (other.gpu == stream.gpu && other.kind != Stream::kNonBlocking && is_captured(other)) return &other;
  }
  return nullptr;
}

}  // namespace

void refuse_if_captured(const Progress& progress, CUresult error) {
  if (!is_captured(progress)) return;
  progress.capture->invalid = true;
  throw error;
}

void refuse_if_legacy_is_barred(const Stream& stream) {
  if (const Stream* other = barring(stream)) refuse_if_captured(*other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

// For calls that allocate or wait. cuda.h gives the rule under cuThreadExchangeStreamCaptureMode.
void refuse_if_unsafe_for_capture() {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (auto& [id, stream] : machine.streams) {
    if (!is_captured(stream) || stream.capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    bool global = stream.capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == stream.capture->mode;
    if (global || stream.capture->thread == std::this_thread::get_id()) {
      refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
  }
}

void capture_node(Stream& stream, Operation operation) {
  require(!stream.capture->invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  operation.after = {stream.nodes.begin(), stream.nodes.end()};
  stream.nodes.insert(stream.capture->nodes.size());
  stream.capture->nodes.push_back(std::move(operation));
}

// Waiting for a captured event draws the stream into that capture.
void capture_wait(Stream& stream, const Event& event) {
  if (!event.recorded) return;
  if (!event.capture) refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  require(is_captured(event));
  if (stream.kind == Stream::kLegacy) refuse_if_captured(event, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (stream.capture != event.capture) {
    refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    stream.capture = event.capture;
    stream.nodes.clear();
  }
  stream.nodes.insert(event.nodes.begin(), event.nodes.end());
}

DRIVER_CALL(cuStreamBeginCapture, CUstream handle, CUstreamCaptureMode mode) {
  Stream& stream = stream_of(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(stream.kind != Stream::kLegacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!is_captured(stream), CUDA_ERROR_ILLEGAL_STATE);
  stream.capture = std::make_shared<Capture>(Capture{&stream, mode});
  stream.nodes.clear();
}

DRIVER_CALL(cuStreamEndCapture, CUstream handle, CUgraph* graph) {
  Stream& stream = stream_of(handle);
  deref(graph) = nullptr;
  require(is_captured(stream), CUDA_ERROR_ILLEGAL_STATE);
  Capture& capture = *stream.capture;
  if (capture.origin != &stream) refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  capture.ended = true;
  require(!capture.invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(stream.nodes.size() == capture.nodes.size(), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  create(machine.graphs, graph, std::move(capture.nodes));
}

DRIVER_CALL(cuStreamIsCapturing, CUstream handle, CUstreamCaptureStatus* status) {
  const Stream& stream = stream_of(handle);
  require(!barring(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  deref(status) = !is_captured(stream)      ? CU_STREAM_CAPTURE_STATUS_NONE
                  : stream.capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                            : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

DRIVER_CALL(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode* mode) {
  require(deref(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, thread_mode);
}

DRIVER_CALL(cuGraphCreate, CUgraph* graph, unsigned flags) {
  require(graph && !flags);
  create(machine.graphs, graph, Graph{});
}

// A node's handle is its graph's id << 16 | its place.
static size_t place_of(CUgraphNode node, Id graph) {
  Id id = reinterpret_cast<Id>(node);
  require(id >> 16 == graph && machine.graphs.count(graph) && (id & 0xffff) < machine.graphs[graph].size());
  return id & 0xffff;
}

DRIVER_CALL(cuGraphAddKernelNode, CUgraphNode* node, CUgraph handle, const CUgraphNode* after, size_t count,
            const CUDA_KERNEL_NODE_PARAMS* launch) {
  Graph& graph = lookup(machine.graphs, handle, CUDA_ERROR_INVALID_VALUE);
  require(launch && (after || !count) && graph.size() < 0xffff);
  Operation operation = kernel_operation(*launch);
  for (size_t i = 0; i < count; ++i) operation.after.insert(place_of(after[i], reinterpret_cast<Id>(handle)));
  deref(node) = reinterpret_cast<CUgraphNode>(reinterpret_cast<Id>(handle) << 16 | graph.size());
  graph.push_back(std::move(operation));
}

// Launches that are queued keep what they had.
DRIVER_CALL(cuGraphExecKernelNodeSetParams, CUgraphExec handle, CUgraphNode node,
            const CUDA_KERNEL_NODE_PARAMS* launch) {
  Executable& executable = lookup(machine.executables, handle, CUDA_ERROR_INVALID_VALUE);
  require(launch);
  executable.graph.at(place_of(node, executable.source)).run = kernel_operation(*launch).run;
}

DRIVER_CALL(cuGraphDestroy, CUgraph graph) { require(machine.graphs.erase(reinterpret_cast<Id>(graph))); }

DRIVER_CALL(cuGraphInstantiateWithFlags, CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  require(!(flags & ~(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY)),
          CUDA_ERROR_NOT_SUPPORTED);
  refuse_if_unsafe_for_capture();
  create(machine.executables, handle,
         {lookup(machine.graphs, graph, CUDA_ERROR_INVALID_VALUE), reinterpret_cast<Id>(graph)});
}

// A launch follows the stream's earlier work and the graph's previous launch. Its branches are not ordered.
DRIVER_CALL(cuGraphLaunch, CUgraphExec handle, CUstream stream_handle) {
  Executable& executable = lookup(machine.executables, handle, CUDA_ERROR_INVALID_VALUE);
  Stream& stream = stream_of(stream_handle);
  refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  Frontier before = order_on(stream);
  before.insert(executable.last_launch.begin(), executable.last_launch.end());
  std::vector<Id> ids;
  for (Operation operation : executable.graph) {
    Frontier after = before;
    for (size_t node : operation.after) after.insert(ids[node]);
    operation.after = std::move(after);
    operation.thread = std::this_thread::get_id();
    create(machine.queued, &ids.emplace_back(), std::move(operation));
  }
  if (!ids.empty()) stream.work = executable.last_launch = {ids.begin(), ids.end()};
}

// Launches that are queued still run.
DRIVER_CALL(cuGraphExecDestroy, CUgraphExec handle) {
  refuse_if_unsafe_for_capture();
  require(machine.executables.erase(reinterpret_cast<Id>(handle)));
}

}  // namespace stand_in
