// Chooses uniformly among each centre's edges.
//
// Without replacement this is Floyd's algorithm. Draw j proposes a number up to top(j) = candidates - fanout + j, and
// takes top(j) itself if an earlier draw took that number. Every subset is equally likely, and the cost does not depend
// on the degree. The loops here, in gpu/uniform.cuh and in cpu/uniform.h find collisions in different ways, and all
// give the same result.
#pragma once

#include "sampling/method.h"

namespace edgepack {

// Up to this fanout, the draws of one centre fit in a warp.
constexpr u32 kNarrowFanout = 32;

// The draws of one centre.
struct UniformDraws {
  Random random;
  u32 candidates, fanout;
  bool replace;

  EDGEPACK_HD u32 size() const { return picks_among(candidates, fanout, replace); }
  EDGEPACK_HD bool may_collide() const { return !replace && candidates > fanout; }
  EDGEPACK_HD u32 top(u32 j) const { return candidates - fanout + j; }

  // What draw j takes, unless it collides.
  EDGEPACK_HD u32 propose(u32 j) const {
    if (replace) return random[j].below(candidates);
    return candidates > fanout ? random[j].below(top(j) + 1) : j;
  }
};

struct Uniform : ForEachPick {
  bool replace;
  u64* proposals;  // Two words for each pick. It is null unless wide draws may collide.

  EDGEPACK_HD UniformDraws draws_of(u32 center) const {
    return {random_of(center), candidates(center), fanout, replace};
  }

  // For the centre whose picks start at `first_pick`, a map from each number to the first draw that proposes it.
  EDGEPACK_HD PositionMap proposers(u64 first_pick) const {
    return {reinterpret_cast<u32*>(proposals + 2 * first_pick), 2 * fanout};
  }
};

// Where a draw can go: into the picks, or straight through stage two. A batch with neither ids nor time has kernels of
// its own for that, which need fewer registers.
struct ToPicks {
  Pick* picks;

  EDGEPACK_HD void take(const Choosing&, u64 number, u32 center, u32 place) const { picks[number] = {center, place}; }
};

struct ToEdges {
  EdgeWriter writer;

  EDGEPACK_HD void take(const Choosing& step, u64 number, u32 center, u32 entry) const {
    writer.write(number, step.centers.position(center), step.graph.lists.neighbor(step.rows[center], entry));
  }
};

struct ToEdgesWithColumns : ToEdges {
  EDGEPACK_HD void take(const Choosing& step, u64 number, u32 center, u32 place) const {
    Place kind = step.time ? Place::kRank : Place::kEntry;
    writer.decode(number, step.centers.position(center), step.edges_of(center), kind, place);
  }
};

// Compares each proposal with its centre's earlier picks. Each target has a loop of its own for that.
template <class Output>
struct DrawNarrow : Uniform {
  using Shape = Custom;

  Output out;
};
using DrawNarrowPicks = DrawNarrow<ToPicks>;
using DrawNarrowEdges = DrawNarrow<ToEdges>;
using DrawNarrowColumns = DrawNarrow<ToEdgesWithColumns>;
EDGEPACK_OPERATION(DrawNarrowPicks);
EDGEPACK_OPERATION(DrawNarrowEdges);
EDGEPACK_OPERATION(DrawNarrowColumns);

// It takes its size from the device, since the host's bound may be far above the real number of picks.
struct ClearProposals : Uniform {
  using Shape = Map;

  EDGEPACK_HD u64 size() const { return 2 * u64{total_picks()}; }
  EDGEPACK_HD void operator()(u64 i) const { proposals[i] = ~u64{0}; }
};
EDGEPACK_OPERATION(ClearProposals);

struct InsertProposals : Uniform {
  EDGEPACK_HD void operator()(u32 center, u32 j, u64 number) const {
    UniformDraws draws = draws_of(center);
    if (draws.may_collide()) proposers(number - j).insert(draws.propose(j), j);
  }
};
EDGEPACK_OPERATION(InsertProposals);

// Serves any fanout. Each draw decides alone whether it collides, so the draws of a hub spread over all threads.
template <class Output>
struct DrawWide : Uniform {
  Output out;

  // A number is taken if an earlier draw proposed it, or if it is top(q) of an earlier draw q that collided.
  // That q is uniform below j, so the chain is O(log fanout) long and needs no order among the draws.
  EDGEPACK_HD u32 draw(UniformDraws draws, u32 j, u64 first_pick) const {
    u32 proposal = draws.propose(j);
    if (!draws.may_collide()) return proposal;
    for (u32 q = j, number = proposal;; number = draws.propose(q)) {
      if (proposers(first_pick).find(number) < q) return draws.top(j);
      if (number < draws.top(0) || number == draws.top(q)) return proposal;
      q = number - draws.top(0);
    }
  }

  EDGEPACK_HD void operator()(u32 center, u32 j, u64 number) const {
    out.take(*this, number, center, draw(draws_of(center), j, number - j));
  }
};
using DrawWidePicks = DrawWide<ToPicks>;
using DrawWideEdges = DrawWide<ToEdges>;
using DrawWideColumns = DrawWide<ToEdgesWithColumns>;
EDGEPACK_OPERATION(DrawWidePicks);
EDGEPACK_OPERATION(DrawWideEdges);
EDGEPACK_OPERATION(DrawWideColumns);

template <class Output>
void launch_uniform_draws(ChooseStage& stage, Uniform uniform, bool may_collide, Output out) {
  auto [centers, picks] = stage.bounds;
  if (uniform.fanout <= kNarrowFanout) {
    u64 warps = centers / (kNarrowFanout / uniform.fanout) + 1;
    return stage.launch(DrawNarrow<Output>{uniform, out}, warps * kWarp);
  }
  if (may_collide) {
    uniform.proposals = stage.scratch<u64>(2 * picks);
    stage.launch(ClearProposals{uniform}, 2 * picks);
    stage.launch(InsertProposals{uniform}, picks);
  }
  stage.launch(DrawWide<Output>{uniform, out}, picks);
}

// `may_collide` says whether any centre can have more edges than it draws without replacement.
inline void choose_uniformly(ChooseStage& stage, bool replace, bool may_collide) {
  stage.count(CountPicks{stage.counting, replace});
  Uniform uniform{{stage.choosing}, replace, nullptr};
  const EdgeWriter* writer = stage.direct_writer();
  if (!writer)
    launch_uniform_draws(stage, uniform, may_collide, ToPicks{stage.picks(Place::kEntry)});
  else if (writer->edges.ids || stage.choosing.time)
    launch_uniform_draws(stage, uniform, may_collide, ToEdgesWithColumns{{*writer}});
  else
    launch_uniform_draws(stage, uniform, may_collide, ToEdges{*writer});
}

}  // namespace edgepack
