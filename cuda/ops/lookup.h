// The table's queries that give one answer for each item.
#pragma once

#include "ops/ids.h"
#include "ops/operation.h"
#include "ops/status.h"
#include "table/graph.h"

namespace edgepack {

struct Lookup {
  using Shape = Map;

  Graph graph;
  Ids ids, others;
  Status* status;
  void* out;

  EDGEPACK_HD u64 size() const { return ids.size; }

  template <class T>
  EDGEPACK_HD void answer(u64 i, T value) const {
    static_cast<T*>(out)[i] = value;
  }

  // An unknown key is reported as `item`; the host decides whether that is an error.
  EDGEPACK_HD u32 find(u64 key, u64 item) const { return find(graph.keys, key, item); }

  EDGEPACK_HD u32 find(const Keys& keys, u64 key, u64 item) const {
    u32 index = keys.index(key);
    if (index == kNone) status->refuse(item);
    return index;
  }
};

struct Index : Lookup {
  EDGEPACK_HD void operator()(u64 i) const {
    u32 index = find(ids[i], i);
    answer<i64>(i, index == kNone ? -1 : i64{index});
  }
};
EDGEPACK_OPERATION(Index);

struct Contains : Lookup {
  EDGEPACK_HD void operator()(u64 i) const { answer<bool>(i, graph.keys.index(ids[i]) != kNone); }
};
EDGEPACK_OPERATION(Contains);

struct Degree : Lookup {
  EDGEPACK_HD void operator()(u64 i) const { answer<i64>(i, graph.lists.row(find(ids[i], i)).degree); }
};
EDGEPACK_OPERATION(Degree);

// Whether others[i] is in the list of ids[i]. The items of `others` are numbered after those of `ids`.
struct HasEdges : Lookup {
  EDGEPACK_HD void operator()(u64 i) const {
    Row row = graph.lists.row(find(ids[i], i));
    answer<bool>(i, graph.lists.holds(row, find(graph.targets, others[i], ids.size + i)));
  }
};
EDGEPACK_OPERATION(HasEdges);

struct KeysAt : Lookup {
  EDGEPACK_HD void operator()(u64 i) const {
    u64 index = ids[i];
    if (index < graph.keys.size)
      answer<u64>(i, graph.keys.key(index));
    else
      status->refuse(i);
  }
};
EDGEPACK_OPERATION(KeysAt);

struct KeyRange {
  using Shape = Map;

  Keys keys;
  u64* out;
  u32 start, stop;

  EDGEPACK_HD u64 size() const { return stop - start; }
  EDGEPACK_HD void operator()(u64 i) const { out[i] = keys.key(start + i); }
};
EDGEPACK_OPERATION(KeyRange);

}  // namespace edgepack
