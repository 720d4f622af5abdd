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
#include "cpu/emit.h"
#include "cpu/gather.h"
#include "cpu/induced.h"
#include "cpu/launch.h"
#include "cpu/lists.h"
#include "cpu/negatives.h"
#include "cpu/positions.h"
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

int submit(void* backend, const Launch& launch, u64) {
  const Settings& settings = *static_cast<Settings*>(backend);
  Workers workers(settings.threads, settings.poll);
  functions.at(launch.id)(launch.arguments, workers);
  return workers.interrupted() ? -1 : 0;
}

// Where one thread does the whole step anyway, it can give out positions as it meets the nodes.
bool fuse_step(Queue& queue, Arena& scratch, const Step& step) {
  u64 bound = step.draw.bounds.picks;
  bool is_serial = static_cast<Settings*>(queue.backend)->threads == 1 || bound <= kGrain;
  if (!is_serial || step.totals.node_limit.capacity != kNoLimit) return false;  // A fixed buffer must be counted first.
  Placing placing = step.placing;
  placing.edges.neighbors = scratch.take<u32>(bound);
  choose_and_decode(queue, scratch, step.draw, {placing.edges, {}});
  queue.launch(PlaceInOrder{placing, step.totals}, bound);
  return true;
}

}  // namespace

Queue make_queue(Settings& settings) { return {submit, fuse_step, &settings}; }

}  // namespace edgepack::cpu
