// Finds how many of each centre's edges are early enough, in stages over many centres.
#pragma once

#include "cpu/loops.h"
#include "cpu/prefetch.h"
#include "sampling/in_time.h"

namespace edgepack::cpu {

// It does what CountInTime's body does, for up to kStage centres at a time.
class TimeSearch {
 public:
  explicit TimeSearch(const Choosing& step) : step_(step), graph_(step.graph) {}

  void count(u64 begin, u64 end) {
    const Column& searched = graph_.times.source == TimeSource::kInput ? graph_.ids.column : graph_.times.column;
    read_rows(begin, end, searched ? static_cast<const Stream&>(searched) : graph_.order);
    if (graph_.times.source == TimeSource::kNeighbor) return search_neighbors();
    search_column(searched);
    if (graph_.times.source == TimeSource::kInput && !graph_.times.in_order) correct_guesses();
  }

 private:
  struct Search {
    u32 center, number, degree;
    Latest latest;
    u64 start;      // That of its row of the stream that is searched.
    ColumnRow row;  // The header of that row.
    u64 limit;      // The greatest number there that is early enough.
  };

  // Lists the centres that have an edge.
  void read_rows(u64 begin, u64 end, const Stream searched) {
    const Lists lists = graph_.lists;
    u32 size = 0, numbers[kStage];
    for (u64 center = begin; center < end; ++center) {
      step_.rows[center] = {}, step_.in_time[center] = 0;
      u32 number = numbers[size] = lists.rows.find(step_.centers.index(center));
      if (number == kNone || !searched) continue;
      searches_[size].center = center, searches_[size++].number = number;
    }
    u64 starts[kStage];
    for (u32 s = 0; s < size; ++s) lists.prefetch_row_group(numbers[s]), searched.prefetch_row_group(numbers[s]);
    for (u32 s = 0; s < size; ++s) lists.prefetch_row_start(numbers[s]), searched.prefetch_row_start(numbers[s]);
    for (u32 s = 0; s < size; ++s)
      starts[s] = lists.row_start(numbers[s]), searches_[s].start = searched.row_start(numbers[s]);
    for (u32 s = 0; s < size; ++s) lists.prefetch_header(starts[s]), searched.prefetch_header(searches_[s].start);
    size_ = 0;
    for (u32 s = 0; s < size; ++s) {
      Search search = searches_[s];
      search.degree = (step_.rows[search.center] = lists.row_at(step_.centers.index(search.center), starts[s])).degree;
      search.latest = latest_of(step_.centers.tree(search.center));
      searches_[size_] = search;
      size_ += search.degree > 0;
    }
  }

  void search_column(const Column column) {
    u32 size = 0;
    for (u32 s = 0; s < size_; ++s) {
      Search search = searches_[s];
      if (!search.latest.exists) continue;
      search.row = column.row_at(search.start, search.degree), search.limit = search.latest.code;
      if (graph_.times.source == TimeSource::kInput) search.limit = inputs_until(search.latest.code) - 1;
      column.prefetch_directory(search.row);
      searches_[size++] = search;
    }
    size_ = size;
    for (u32 s = 0; s < size; ++s) column.prefetch_count_to(searches_[s].row, searches_[s].degree, searches_[s].limit);
    for (u32 s = 0; s < size; ++s) {
      const Search& search = searches_[s];
      if (graph_.times.source == TimeSource::kColumn || search.limit + 1)
        step_.in_time[search.center] = column.count_to(search.row, search.degree, search.limit);
    }
  }

  // A guess is nearly always right, which the times of the two edges beside it show.
  void correct_guesses() {
    const Column &ids = graph_.ids.column, &times = graph_.times.column;
    u32 rows[2 * kStage];
    for (u32 i = 0; i < 2 * size_; ++i) {
      const Search& search = searches_[i / 2];
      u32 rank = lesser(step_.in_time[search.center] - i % 2, search.degree - 1);
      times.prefetch_row_start(rows[i] = ids.get(search.row, rank) / kBlock);
    }
    for (u32 i = 0; i < 2 * size_; ++i) times.prefetch_lines(times.row_start(rows[i]), 2);
    for (u32 s = 0; s < size_; ++s) {
      const Search& search = searches_[s];
      u32& count = step_.in_time[search.center];
      count = step_.edges_of(search.center).count_near(count, search.row, search.latest.code);
    }
  }

  // Each probe is a chain of three loads, so the binary searches of all the centres advance together.
  void search_neighbors() {
    const Lists lists = graph_.lists;
    const NodeTimes times = graph_.times.of_neighbors;
    u32 live[kStage], ends[kStage], size = size_;
    for (u32 s = 0; s < size; ++s)
      live[s] = s, ends[s] = searches_[s].degree, searches_[s].row = graph_.order.row(searches_[s].number, ends[s]);
    auto middle = [&](u32 s) { return (u64{step_.in_time[searches_[s].center]} + ends[s]) / 2; };
    while (size) {
      Entry located[kStage];
      u32 neighbors[kStage], going = 0;
      for (u32 i = 0; i < size; ++i)
        prefetch_field(graph_.order.bits, TimeOrder::entry_at(searches_[live[i]].row, middle(live[i])));
      for (u32 i = 0; i < size; ++i) {
        const Search& search = searches_[live[i]];
        located[i] = lists.locate(step_.rows[search.center], graph_.order.entry(search.row, middle(live[i])));
        lists.prefetch_read(located[i]);
      }
      for (u32 i = 0; i < size; ++i) times.stored.prefetch_difference(neighbors[i] = lists.read(located[i]));
      for (u32 i = 0; i < size; ++i) {
        u32 s = live[i], &begin = step_.in_time[searches_[s].center], probe = middle(s);
        u32 allowed = 0 - u32{times.allows(neighbors[i], searches_[s].latest)};
        begin += (probe + 1 - begin) & allowed, ends[s] -= (ends[s] - probe) & ~allowed;
        live[going] = s, going += begin < ends[s];
      }
      size = going;
    }
  }

  // Centres come tree by tree, so both of these are worked out once for many of them.

  Latest latest_of(u32 tree) {
    if (tree != tree_) tree_ = tree, latest_ = step_.time.latest(tree);
    return latest_;
  }

  u64 inputs_until(u64 code) {
    if (!has_code_ || code != code_) has_code_ = true, code_ = code, inputs_ = graph_.input_times().count_to(code);
    return inputs_;
  }

  const Choosing step_;
  const Graph& graph_;
  Search searches_[kStage];
  u32 size_ = 0, tree_ = kNone;
  Latest latest_{};
  bool has_code_ = false;
  u64 code_ = 0, inputs_ = 0;
};

inline void count_in_time(const Choosing& step, u64 begin, u64 end) {
  TimeSearch search(step);
  for (; begin < end; begin += kStage) search.count(begin, lesser(begin + kStage, end));
}

inline void run(const CountInTime& op, Map, Workers& workers) {
  for_ranges(workers, op.size(), kCentersInTask, [&](u64 begin, u64 end) { count_in_time(op, begin, end); });
}

}  // namespace edgepack::cpu
