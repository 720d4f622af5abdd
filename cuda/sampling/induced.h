// The edges between a set of nodes, its *members*: InsertMembers and CountMembers for each node type, and then
// CountCandidates, CountInduced and ListInduced for each relation.
//
// A centre's *candidates* are the entries of its list, each of which is looked up among the members; or, where the list
// is far longer than the set, the members, each of which is searched for in the list. Nothing is stored for a
// candidate. They are cut into equal pieces, whose edges are counted and then found again to be written.
// Each piece records which of its 64 parts had any edge, so that the second pass can skip the others.
#pragma once

#include "ops/ids.h"
#include "ops/operation.h"
#include "ops/position_map.h"
#include "ops/prefix.h"
#include "ops/status.h"
#include "table/graph.h"

namespace edgepack {

// A search of a list costs about as much as reading this many entries.
constexpr u32 kSearchCost = 16;
constexpr u64 kAllParts = ~u64{0};

// The members of one node type.
struct Members {
  Ids indices;  // The index at each position, or -1 for an unknown key.
  PositionMap positions;
  Ids sorted;            // The distinct indices, ascending. It is empty if no list is long enough to be searched.
  Prefix<u32> distinct;  // The scan over the first appearances, of which only the total is read.
  Status* status;

  EDGEPACK_HD u64 size() const { return indices.size; }
  EDGEPACK_HD u32 index(u64 position) const { return static_cast<u32>(indices[position]); }
};

struct InsertMembers : Members {
  using Shape = Map;

  EDGEPACK_HD void operator()(u64 i) const {
    if (index(i) != kNone) positions.insert(index(i), i);
  }
};
EDGEPACK_OPERATION(InsertMembers);

// Counts the distinct members, which tells the host whether a list may be long enough to be searched.
struct CountMembers : Members {
  using Shape = Scan;

  EDGEPACK_HD Prefix<u32> prefix() const { return distinct; }
  EDGEPACK_HD u32 operator()(u64 i) const { return index(i) != kNone && positions.find(index(i)) == i; }
  EDGEPACK_HD void finish(u32 total) const { status->total = total; }
};
EDGEPACK_OPERATION(CountMembers);

struct InducedTotals {
  u64 candidates, piece_length, pieces, edges;
  u32 ticket;
};

// The entries [begin, end) of a centre's list, which all name the node `index`.
struct Candidate {
  u32 center, index, begin, end;
  u64 part;  // Its bit among those of its piece.
};

struct Induced {
  Graph graph;
  Members from, to;  // The centres' type and the neighbours'.
  InducedTotals* totals;
  Row* rows;               // The decoded header of each centre.
  Prefix<u64> candidates;  // The number of each centre's first candidate.
  u64 max_pieces, min_piece_length;
  Prefix<u64> edges;  // The number of each piece's first edge.
  u64* parts;         // For each piece, a bit for each part that has an edge.
  void* edge_index;
  u32 index_bytes;
  u64* ids;  // It is null unless the relation has edge ids.

  EDGEPACK_HD bool searches(Row row) const { return to.sorted.size && row.degree > kSearchCost * to.sorted.size; }
  EDGEPACK_HD u32 candidates_of(Row row) const { return searches(row) ? to.sorted.size : row.degree; }

  // A part of a piece has 2^this candidates.
  EDGEPACK_HD u32 part_shift() const {
    u32 shift = 0;
    while (totals->piece_length > u64{64} << shift) ++shift;
    return shift;
  }

  // Calls visit(candidate), in the order of the lists, for those in a piece's `wanted` parts that have any entry.
  template <class Visit>
  EDGEPACK_HD void for_candidates(u64 piece, u64 wanted, Visit&& visit) const {
    const Lists& lists = graph.lists;
    u64 length = totals->piece_length, first = piece * length, last = lesser(first + length, totals->candidates);
    u32 shift = part_shift();
    for (u64 next = first; next < last && wanted >> ((next - first) >> shift);) {
      u32 center = candidates.owner(next, from.size()), end = 0;
      Row row = rows[center];
      u32 j = next - candidates[center];
      if (wanted == kAllParts && !searches(row)) {  // No entry is skipped, so a cursor can decode them.
        ListCursor{lists, row, j}.take(lesser<u64>(row.degree - j, last - next), [&](u32 index) {
          visit(Candidate{center, index, j, j + 1, u64{1} << ((next - first) >> shift)});
          ++j, ++next;
        });
        continue;
      }
      for (; j < candidates_of(row) && next < last; ++j, ++next) {
        u64 part = u64{1} << ((next - first) >> shift);
        if (!(wanted & part)) continue;
        u32 index, begin;
        if (searches(row)) {
          index = to.sorted[j], begin = lists.seek(row, end, index), end = lists.seek(row, begin, index + 1);
        } else {
          index = lists.neighbor(row, j), begin = j, end = j + 1;
        }
        if (begin < end) visit(Candidate{center, index, begin, end, part});
      }
    }
  }
};

struct CountCandidates : Induced {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return from.size(); }
  EDGEPACK_HD Prefix<u64> prefix() const { return candidates; }
  EDGEPACK_HD u64 operator()(u64 i) const { return candidates_of(rows[i] = graph.lists.row(from.index(i))); }

  EDGEPACK_HD void finish(u64 total) const {
    u64 length = (total + max_pieces - 1) / max_pieces;
    if (length < min_piece_length) length = min_piece_length;
    totals->candidates = total, totals->piece_length = length, totals->pieces = (total + length - 1) / length;
  }
};
EDGEPACK_OPERATION(CountCandidates);

struct CountInduced : Induced {
  using Shape = Scan;

  EDGEPACK_HD u64 size() const { return totals->pieces; }
  EDGEPACK_HD Prefix<u64> prefix() const { return edges; }

  EDGEPACK_HD void add(const Candidate& candidate, u64& count, u64& had) const {
    if (to.positions.find(candidate.index) == kNone) return;
    count += candidate.end - candidate.begin;
    had |= candidate.part;
  }

  EDGEPACK_HD u64 operator()(u64 piece) const {
    u64 count = 0, had = 0;
    for_candidates(piece, kAllParts, [&](const Candidate& candidate) { add(candidate, count, had); });
    parts[piece] = had;
    return count;
  }

  EDGEPACK_HD void finish(u64 total) const { totals->edges = total; }
};
EDGEPACK_OPERATION(CountInduced);

// One candidate can stand for any number of repeated edges. So the result is also cut at every multiple of `stride()`,
// and there is an item for each piece and for each of those cuts. It writes from there to the next cut of either kind.
struct ListInduced : Induced {
  using Shape = Map;

  // The edges [begin, end) of the result, which all come from one piece.
  struct Segment {
    u64 piece, begin, end;
  };

  EDGEPACK_HD u64 stride() const { return 8 * totals->piece_length; }
  EDGEPACK_HD u64 size() const { return totals->pieces + (totals->edges + stride() - 1) / stride(); }

  EDGEPACK_HD Segment segment(u64 i) const {
    u64 count = totals->pieces, step = stride();
    if (i < count && !parts[i]) return {i, 0, 0};
    u64 begin = i < count ? edges[i] : (i - count) * step, piece = i < count ? i : edges.owner(begin, count);
    u64 cut = i < count ? (begin + step - 1) / step * step : begin + step;
    return {piece, begin, lesser(cut, piece + 1 < count ? edges[piece + 1] : totals->edges)};
  }

  EDGEPACK_HD void put(u64 cell, u32 position) const {
    if (index_bytes == 8)
      static_cast<u64*>(edge_index)[cell] = position;
    else
      static_cast<u32*>(edge_index)[cell] = position;
  }

  // Writes those of a candidate's edges that are in the segment. `next` is the first one's number, and moves past them.
  EDGEPACK_HD void write(const Candidate& candidate, const Segment& own, u64& next) const {
    u32 neighbor = to.positions.find(candidate.index);
    if (neighbor == kNone) return;
    u64 first = next;
    next += candidate.end - candidate.begin;
    u64 begin = first > own.begin ? first : own.begin, end = lesser(next, own.end);
    for (u64 e = begin; e < end; ++e) {
      put(e, neighbor);
      put(totals->edges + e, candidate.center);
    }
    if (!ids || begin >= end) return;
    NodeEdges listed(graph, from.index(candidate.center), rows[candidate.center]);
    for (u64 e = begin; e < end; ++e) {
      u32 entry = candidate.begin + (e - first);
      ids[e] = listed.id(Place::kEntry, entry, entry, candidate.index);
    }
  }

  EDGEPACK_HD void operator()(u64 i) const {
    Segment own = segment(i);
    if (own.begin == own.end) return;
    u64 next = edges[own.piece];
    for_candidates(own.piece, parts[own.piece], [&](const Candidate& candidate) { write(candidate, own, next); });
  }
};
EDGEPACK_MIN_BLOCKS(ListInduced, 2);
EDGEPACK_OPERATION(ListInduced);

}  // namespace edgepack
