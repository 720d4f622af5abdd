// Walks on a partitioned graph. A walk stays with the rank that started it, which asks the owner of its current node
// for each step. That owner draws with the walk's own generator, and so takes the edge that the whole table would.
#pragma once

#include "ops/prefix.h"
#include "walks/node2vec.h"

namespace edgepack {

struct StepRequest {
  u32 at;  // It is kNone once the walk has ended.
  u32 previous;
  Random random;

  EDGEPACK_HD Walker walker(u32 column) const { return {random, kNone, previous, at, column}; }
};

// On the asking rank: takes each walk to `column`, writes that, and makes the request for the next.
struct ExtendWalks : PathWalk {
  using Shape = Map;

  u32 column;
  Walker* walkers;
  const u32* answers;  // The neighbour that each walk was given, or kNone. Column 0 has none.
  StepRequest* requests;

  EDGEPACK_HD void operator()(u64 i) const {
    Walker walker = column ? walkers[i] : start(i);
    if (column && requests[i].at != kNone && answers[i] != kNone) arrive(walker, answers[i], may_restart(column));
    write(i, column, walker.at, keys_of(lesser(column, walker.length - 1)));
    lengths.set(i, walker.length);
    walkers[i] = walker;
    requests[i] = {walker.length > column ? walker.at : kNone, walker.previous, walker.random};
  }
};
EDGEPACK_MIN_BLOCKS(ExtendWalks, 4);
EDGEPACK_OPERATION(ExtendWalks);

// The requests that an owner has for one column, and its answers.
struct RequestedSteps {
  const StepRequest* requests;
  u64 count;
  u32 column;
  u32* answers;
};

// On the owner: makes steps that depend on the current node alone, along `graph`.
struct TakeSteps : PathWalk {
  using Shape = Map;

  RequestedSteps steps;

  EDGEPACK_HD u64 size() const { return steps.count; }
  EDGEPACK_HD const Graph& relation(u32) const { return graph; }

  EDGEPACK_HD void operator()(u64 i) const {
    Walker walker = steps.requests[i].walker(steps.column);
    Row row = graph.lists.row(walker.at);
    u32 entry = pick(graph, walker, row);
    steps.answers[i] = entry == kNone ? kNone : graph.lists.neighbor(row, entry);
  }
};
EDGEPACK_MIN_BLOCKS(TakeSteps, 4);
EDGEPACK_OPERATION(TakeSteps);

// On the owner: makes steps of node2vec. The previous node's list is elsewhere, so this takes rounds. In each, a step
// that is still open has *questions*: whether that list holds the neighbours which its next attempts propose, or once
// those are used up, each of its neighbours. When the owners of the lists have answered, it may be decided.
struct BiasedSteps : Node2vecWalk {
  struct Question {
    u32 row, neighbor;  // The row is kNone if the answer makes no difference.
  };

  RequestedSteps steps;
  u32 first_attempt, attempts;  // This round's. The first round starts at 0.
  bool* is_open;
  Prefix<u64> offsets;  // The number of each step's first question.
  Question* questions;
  const bool* is_near;  // The answer to each.

  EDGEPACK_HD u64 items() const { return steps.count; }
  EDGEPACK_HD Prefix<u64> prefix() const { return offsets; }

  EDGEPACK_HD Step step_of(u64 i) const {
    Walker walker = steps.requests[i].walker(steps.column);
    Row row = graph.lists.row(walker.at);
    return {OutEdges(graph, walker.at, row.degree, weighted), row, {}, walker.previous, next_random(walker)};
  }

  // How many attempts the step makes in this round. With none, it scans its row.
  EDGEPACK_HD u32 attempts_of(const Step& step) const {
    return first_attempt < most_attempts(step) ? lesser(attempts, most_attempts(step) - first_attempt) : 0;
  }

  EDGEPACK_HD void close(u64 i, const Step& step, u32 entry) const {
    is_open[i] = false;
    steps.answers[i] = entry == kNone ? kNone : graph.lists.neighbor(step.row, entry);
  }
};

// In the first round, it also makes the steps that have no bias.
struct CountQuestions : BiasedSteps {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return steps.count; }

  EDGEPACK_HD u64 operator()(u64 i) const {
    if (first_attempt && !is_open[i]) return 0;
    Step step = step_of(i);
    if (u32 entry; is_unbiased(step, entry)) return close(i, step, entry), 0;
    is_open[i] = true;
    return attempts_of(step) ? attempts_of(step) : step.row.degree;
  }

  EDGEPACK_HD void finish(u64 total) const { status->total = total; }
};
EDGEPACK_MIN_BLOCKS(CountQuestions, 2);
EDGEPACK_OPERATION(CountQuestions);

struct ListQuestions : BiasedSteps {
  using Shape = Spread;

  EDGEPACK_HD u64 size() const { return status->total; }

  EDGEPACK_HD void operator()(u64 i, u32 j, u64 number) const {
    Step step = step_of(i);
    Question question{kNone, kNone};
    auto ask = [&](u32 next) { return question = {step.previous, next}, false; };
    if (attempts_of(step))
      propose(step, first_attempt + j, ask);
    else
      ask(graph.lists.neighbor(step.row, step.out_edges.entry(j)));
    questions[number] = question;
  }
};
EDGEPACK_MIN_BLOCKS(ListQuestions, 2);
EDGEPACK_OPERATION(ListQuestions);

struct DecideSteps : BiasedSteps {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return steps.count; }

  EDGEPACK_HD void operator()(u64 i) const {
    if (!is_open[i]) return;
    Step step = step_of(i);
    const bool* own = is_near + offsets[i];
    u32 count = attempts_of(step), entry = kNone;
    if (!count) entry = scan(step, SingleThread{}, [&](u32 rank, u32) { return own[rank]; });
    for (u32 j = 0; j < count && entry == kNone; ++j)
      entry = propose(step, first_attempt + j, [&](u32) { return own[j]; });
    if (entry != kNone) close(i, step, entry);
  }
};
EDGEPACK_MIN_BLOCKS(DecideSteps, 2);
EDGEPACK_OPERATION(DecideSteps);

}  // namespace edgepack
