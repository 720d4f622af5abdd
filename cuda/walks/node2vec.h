// node2vec walks. An edge's weight is multiplied by a bias, which depends on how far it leads from the previous node.
#pragma once

#include "ops/team.h"
#include "walks/walk.h"

namespace edgepack {

// An edge leads back to the previous node, to a neighbour of that node (near), or to any other (far).
// bias[kinds][kind] is a threshold for `happens`: that kind's bias divided by the largest in the bit set `kinds`. A row
// for each set keeps the ratio of two small biases precise when no edge has the huge third one.
struct Node2vecWalk : Walk {
  using u128 = unsigned __int128;

  enum Kind : u32 { kBack, kNear, kFar };
  static constexpr u32 kAllKinds = 7;

  // This many proposals are nearly always enough, so a GPU's thread makes them without the help of its warp.
  static constexpr u32 kFirstAttempts = 32;

  // One step from the node `at`, which was reached from `previous`.
  struct Step {
    OutEdges out_edges;
    Row row, previous_row;
    u32 previous;
    Random random;
  };

  EDGEPACK_HD Step step_from(const Walker& walker, Row row) const {
    return {OutEdges(graph, walker.at, row.degree, weighted), row,
            walker.previous == kNone ? Row{} : graph.lists.row(walker.previous), walker.previous, next_random(walker)};
  }

  // Makes the whole step, for a team of one thread.
  template <class Team>
  EDGEPACK_HD u32 pick(const Walker& walker, Row row, Team team) const {
    Step step = step_from(walker, row);
    u32 entry;
    return try_first(step, entry) ? entry : decide(step, team);
  }

  // Returns whether the step is a first one, or at a dead end. If so, `entry` is the one taken, or kNone.
  EDGEPACK_HD bool is_unbiased(const Step& step, u32& entry) const {
    if (step.out_edges.total && step.previous != kNone) return false;
    entry = step.out_edges.total ? step.out_edges.draw(step.random) : kNone;
    return true;
  }

  // The same for any step that its first attempts decide.
  EDGEPACK_HD bool try_first(const Step& step, u32& entry) const {
    if (is_unbiased(step, entry)) return true;
    for (u32 attempt = 0; attempt < kFirstAttempts; ++attempt)
      if ((entry = propose(step, attempt)) != kNone) return true;
    return false;
  }

  // Rejection goes on for about as long as the scan would take. Either is exact, and so is one after the other.
  static EDGEPACK_HD u32 most_attempts(const Step& step) { return kFirstAttempts + step.row.degree / 2; }

  // Rejection and the scan both cost the row's degree, so a team shares them. The answer does not depend on the team's
  // size.
  template <class Team>
  EDGEPACK_HD u32 decide(const Step& step, Team team) const {
    u32 attempts = most_attempts(step);
    for (u32 first = kFirstAttempts; first < attempts && !team.interrupted(first); first += Team::kSize) {
      u32 attempt = first + team.member(), entry = team.first(attempt < attempts ? propose(step, attempt) : kNone);
      if (entry != kNone) return entry;
    }
    return scan(step, team, [&](u32, u32 next) { return graph.lists.holds(step.previous_row, next); });
  }

  // The entry that an attempt proposes, or kNone if it is rejected.
  EDGEPACK_HD u32 propose(const Step& step, u32 attempt) const {
    return propose(step, attempt, [&](u32 next) { return graph.lists.holds(step.previous_row, next); });
  }

  // `is_near(next)` says whether the previous node's list holds that node.
  template <class IsNear>
  EDGEPACK_HD u32 propose(const Step& step, u32 attempt, IsNear is_near) const {
    Random proposal = step.random[1][attempt], coin = proposal[0];
    u32 entry = step.out_edges.draw(proposal), next = graph.lists.neighbor(step.row, entry);
    bool if_near = happens(coin, bias[kAllKinds][kNear]), if_far = happens(coin, bias[kAllKinds][kFar]);
    // If near and far edges fare alike, the previous node's list need not be searched.
    bool accepted = next == step.previous ? happens(coin, bias[kAllKinds][kBack])
                    : if_near == if_far   ? if_near
                                          : if_near == is_near(next);
    return accepted ? entry : kNone;
  }

  // Weighs each kind of edge, draws a kind, and then draws one of its edges. Here it is `is_near(rank, next)`.
  template <class Team, class IsNear>
  EDGEPACK_HD u32 scan(const Step& step, Team team, IsNear is_near) const {
    const OutEdges& out_edges = step.out_edges;
    auto kind_of = [&](u32 rank) {
      u32 next = graph.lists.neighbor(step.row, out_edges.entry(rank));
      return next == step.previous ? kBack : is_near(rank, next) ? kNear : kFar;
    };
    auto weight_of = [&](u32 rank) { return out_edges.before(rank + 1) - out_edges.before(rank); };

    u64 back = 0, near = 0;
    for (u64 rank = team.member(); rank < out_edges.degree && !team.interrupted(rank); rank += Team::kSize) {
      Kind kind = kind_of(rank);
      if (kind == kBack) back += weight_of(rank);
      if (kind == kNear) near += weight_of(rank);
    }
    back = team.add(back).total, near = team.add(near).total;
    u64 far = out_edges.total - back - near;
    const u64* biases = bias[(back > 0) << kBack | (near > 0) << kNear | (far > 0) << kFar];
    u128 to_back = u128{back} * biases[kBack], to_near = to_back + u128{near} * biases[kNear];
    Random random = step.random[2];
    u128 point = below(random[0], to_near + u128{far} * biases[kFar]);
    Kind chosen = point < to_back ? kBack : point < to_near ? kNear : kFar;

    u64 rest = random[1].below64(chosen == kBack ? back : chosen == kNear ? near : far);
    for (u64 first = 0; first < out_edges.degree && !team.interrupted(first); first += Team::kSize) {
      u64 rank = first + team.member();
      Sums sums = team.add(rank < out_edges.degree && kind_of(rank) == chosen ? weight_of(rank) : 0);
      if (rest < sums.total) return out_edges.entry(team.first(rest < sums.running ? rank : kNone));
      rest -= sums.total;
    }
    return out_edges.entry(out_edges.degree - 1);
  }

  // Draws a number below `bound` by rejection, so it is exactly uniform. Each round succeeds more often than not.
  static EDGEPACK_HD u128 below(Random random, u128 bound) {
    u128 mask = bound - 1;
    for (u32 shift = 1; shift < 128; shift *= 2) mask |= mask >> shift;
    for (u64 counter = 0;; counter += 2) {
      u128 point = (u128{random[counter].state} << 64 | random[counter + 1].state) & mask;
      if (point < bound) return point;
    }
  }
};
EDGEPACK_MIN_BLOCKS(Node2vecWalk, 2);
EDGEPACK_OPERATION(Node2vecWalk);

}  // namespace edgepack
