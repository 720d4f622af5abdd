// Makes a function of each operation.
#include <unordered_map>

#include "cpu/threads.h"

namespace edgepack::cpu {
namespace {

std::unordered_map<u64, void (*)(const void* arguments, Workers& workers)> functions;

template <class Op>
void execute(const void* arguments, Workers& workers);

}  // namespace
}  // namespace edgepack::cpu

#define EDGEPACK_DEFINE_OPERATION(Op) \
  static const bool registered_##Op = cpu::functions.emplace(operation_id(#Op), cpu::execute<Op>).second

#include "cpu/choose.h"
#include "cpu/decode.h"
#include "cpu/edge_values.h"
#include "cpu/edges.h"
#include "cpu/emit.h"
#include "cpu/fused.h"
#include "cpu/gather.h"
#include "cpu/in_time.h"
#include "cpu/induced.h"
#include "cpu/labor.h"
#include "cpu/launch.h"
#include "cpu/lists.h"
#include "cpu/negatives.h"
#include "cpu/positions.h"
#include "cpu/propagate.h"
#include "cpu/uniform.h"
#include "cpu/walk.h"
#include "cpu/weighted.h"
#include "operations.h"
#include "sampling/step.h"

namespace edgepack::cpu {
namespace {

// Runs the operation in the loop that fits it best: one that was written for it, or else that of its shape.
template <class Op>
void execute(const void* arguments, Workers& workers) {
  run(*static_cast<const Op*>(arguments), typename Op::Shape{}, workers);
}

void execute_launch(const Launch& launch, Workers& workers) { functions.at(launch.id)(launch.arguments, workers); }

int submit(void* backend, const Launch& launch, u64) {
  const Settings& settings = *static_cast<Settings*>(backend);
  Workers workers(settings.threads, settings.poll, nullptr);
  execute_launch(launch, workers);
  return workers.interrupted() ? -1 : 0;
}

// A Placer does a third of the work of the GPU's way to give positions, but only on one thread at a time. Beyond this
// many threads, it is what they all would wait for.
constexpr int kMostThreadsForPlacer = 8;

bool fuse_step(Queue& queue, Arena& scratch, const Step& step) {
  u64 bound = step.draw.bounds.picks;
  const Settings& settings = *static_cast<Settings*>(queue.backend);
  if (settings.threads > kMostThreadsForPlacer && bound > kMostThreadsForPlacer * kGrain) return false;
  if (step.totals.node_limit.capacity != kNoLimit) return false;  // A fixed buffer must be counted first.
  if (queue.status) return true;                                  // The counts that a Placer reads may be unwritten.
  Placing placing = step.placing;
  placing.edges.neighbors = scratch.take<u32>(bound);
  FusedStep fused(settings, placing, execute_launch);
  Queue own = fused.queue();
  choose_and_decode(own, scratch, step.draw, {placing.edges, {}});
  queue.status = own.launch(FinishPlacing{placing, step.totals}, bound);
  return true;
}

}  // namespace

Queue make_queue(Settings& settings) { return {submit, fuse_step, &settings}; }

}  // namespace edgepack::cpu
