// Chooses the latest edges of each centre that are not later than its seed. They are taken in order of time.
#pragma once

#include "sampling/method.h"

namespace edgepack {

struct PickLatest : ForEachPick {
  Pick* picks;

  EDGEPACK_HD void operator()(u32 center, u32 j, u64 number) const {
    u32 end = candidates(center);
    picks[number] = {center, end - lesser(end, fanout) + j};
  }
};
EDGEPACK_OPERATION(PickLatest);

inline void choose_latest(ChooseStage& stage) {
  stage.count(CountPicks{stage.counting, /*replace=*/false});
  stage.launch(PickLatest{{stage.choosing}, stage.picks(Place::kRank)}, stage.bounds.picks);
}

}  // namespace edgepack
