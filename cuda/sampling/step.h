// The host's side of one step, which is one hop along one relation. It launches the three stages in turn:
//
//   frontier --choose.h--> picks --decode.h--> edges with neighbours' indices --positions.h--> edges with positions
#pragma once

#include "partition/ask.h"
#include "sampling/edge_values.h"
#include "sampling/method.h"
#include "sampling/positions.h"

namespace edgepack {

// The arguments of the first two stages, apart from scratch. They need nothing of a batch but the frontier.
struct EdgeDraw {
  Counting counting;
  Method method;
  Bounds bounds;
  Exclusion exclusion;
  EdgeValues values;
  bool is_remote;  // Other ranks have chosen and decoded the edges, which `replies` has.
  Replies replies;
};

// The arguments of all three stages, apart from scratch.
struct Step {
  EdgeDraw draw;
  Placing placing;
  StepTotals totals;
  bool is_last_of_type;  // No later step adds nodes of the neighbours' type.
};

// Stage one. Without a `writer` it only counts the picks.
inline Picks choose_edges(Queue& queue, Arena& scratch, const EdgeDraw& draw, const EdgeWriter* writer) {
  Counting counting = draw.counting;
  counting.rows = scratch.take<Row>(draw.bounds.centers);
  counting.in_time = counting.time ? scratch.take<u32>(draw.bounds.centers) : nullptr;
  if (!counting.offsets.within)  // A caller that wants to keep them has given its own.
    counting.offsets = scratch.take_prefix<u64>(draw.bounds.centers, &counting.status->ticket);
  bool may_decode = writer && !draw.exclusion.flags && !draw.values;
  ChooseStage stage(queue, scratch, counting, draw.bounds, writer, may_decode);
  draw.method.choose(stage, draw.method.arguments);
  return stage.undecoded();
}

// What is left of stages one and two if the step is remote.
inline void merge_replies(Queue& queue, Arena& scratch, const EdgeDraw& draw, const EdgeWriter& writer) {
  const Counting& counting = draw.counting;
  auto [centers, picks] = draw.bounds;
  u32* ticket = &counting.status->ticket;
  Merging merging{counting.centers, draw.replies, counting.first_edge, counting.counts, nullptr, {}, nullptr, {}};
  merging.sources = scratch.take<Merging::Source>(centers), merging.offsets = scratch.take_prefix<u64>(centers, ticket);
  queue.launch(CountReplies{merging}, centers);
  if (draw.exclusion.flags) {
    merging.is_kept = scratch.take<bool>(picks), merging.kept = scratch.take_prefix<u32>(picks, ticket);
    bool has_own_times = counting.graph.times.source != TimeSource::kNeighbor;
    queue.launch(ExcludeReplies{merging, draw.exclusion, has_own_times ? counting.time : TimeLimit{}}, picks);
    queue.launch(CountKeptReplies{merging}, picks);
  }
  queue.launch(MergeReplies{merging, writer, draw.values.times, draw.values.weights}, picks);
}

// Stages one and two. The scratch that they take is free again afterwards.
inline void choose_and_decode(Queue& queue, Arena& scratch, const EdgeDraw& draw, const EdgeWriter& writer) {
  const Counting& counting = draw.counting;
  u64 mark = scratch.mark(), bound = draw.bounds.picks;
  if (draw.is_remote) {
    merge_replies(queue, scratch, draw, writer);
  } else if (Picks picks = choose_edges(queue, scratch, draw, &writer); picks.items) {
    Decoding decoding{counting.graph, counting.centers, picks};
    Prefix<u32> kept{};
    if (draw.exclusion.flags) {
      kept = scratch.take_prefix<u32>(bound, &counting.status->ticket);
      Excluding excluding{decoding, draw.exclusion};
      if (draw.exclusion.flags & kOwnTime) queue.launch(ExcludeOwnLinks{excluding, counting.time}, bound);
      if (draw.exclusion.flags & kById) queue.launch(ExcludeIds{excluding}, bound);
      queue.launch(ExcludeLinks{excluding, kept, counting.first_edge, counting.counts}, bound);
    }
    queue.launch(DecodePicks{decoding, kept, writer}, bound);
    if (draw.values) queue.launch(DecodeValues{decoding, kept, counting.first_edge, draw.values}, bound);
  }
  scratch.rewind(mark);
}

// All three stages but for the last operation, which is returned for the caller to launch or to leave to Emit.
inline AssignPositions launch_step(Queue& queue, Arena& scratch, const Step& step) {
  u64 bound = step.draw.bounds.picks;
  Placing placing = step.placing;
  const PositionMap& map = placing.nodes.positions;
  bool is_disjoint = placing.nodes.trees;

  placing.edges.neighbors = scratch.take<u32>(bound);
  placing.slots = map.is_hashed() ? scratch.take<u32>(bound) : placing.edges.neighbors;
  choose_and_decode(queue, scratch, step.draw,
                    {placing.edges, {map, is_disjoint ? nullptr : placing.slots, placing.known}});

  placing.ranks = scratch.take_prefix<u32>(bound, &step.totals.status->ticket);
  if (is_disjoint) queue.launch(InsertPerTree{placing}, bound);
  queue.launch(RankNewNodes{placing, step.totals}, bound);
  return {placing, !step.is_last_of_type};
}

}  // namespace edgepack
