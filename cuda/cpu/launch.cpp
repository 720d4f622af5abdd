#include "cpu/launch.h"

#include "cpu/gather.h"
#include "cpu/hop.h"
#include "cpu/walk.h"

namespace edgepack::cpu {

void launch(Op op, const void* arguments, int threads) noexcept {
  switch (op) {
#define X(Type)                                                       \
  case Op::Type: {                                                    \
    Type typed;                                                       \
    std::memcpy(static_cast<void*>(&typed), arguments, sizeof typed); \
    return run(typed, Type::Shape{}, threads);                        \
  }
    EDGEPACK_OPS(X)
#undef X
  }
}

}  // namespace edgepack::cpu
