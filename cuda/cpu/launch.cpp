#include "cpu/launch.h"

#include "cpu/gather.h"
#include "cpu/hop.h"
#include "cpu/induced.h"
#include "cpu/negatives.h"
#include "cpu/walk.h"

namespace edgepack::cpu {

int launch(Op op, const void* arguments, int threads, Poll poll) noexcept {
  Workers workers(threads, poll);
  switch (op) {
#define X(Type)                                                       \
  case Op::Type: {                                                    \
    Type typed;                                                       \
    std::memcpy(static_cast<void*>(&typed), arguments, sizeof typed); \
    run(typed, Type::Shape{}, workers);                               \
    break;                                                            \
  }
    EDGEPACK_OPS(X)
#undef X
  }
  return workers.interrupted() ? -1 : 0;
}

}  // namespace edgepack::cpu
