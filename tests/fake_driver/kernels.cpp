// The product's kernels, compiled for the host and listed by name.
#include "shim.h"

#include "gpu/kernels.cu"
#include "ops/ops.h"

namespace stand_in {
namespace {

template <class Op, void (*kernel)(Op)>
void run_thread(const void* parameter) {
  static_assert(std::is_trivially_copyable_v<Op> && sizeof(Op) <= 4096, "not a kernel parameter");
  alignas(Op) unsigned char op[sizeof(Op)];
  std::memcpy(op, parameter, sizeof op);
  kernel(*reinterpret_cast<const Op*>(op));
}

#define KERNEL(Op) {"edgepack_" #Op, sizeof(edgepack::Op), run_thread<edgepack::Op, edgepack_##Op>},
constexpr Kernel kKernels[] = {EDGEPACK_OPS(KERNEL)};

}  // namespace

const Kernel* find_kernel(const char* name) {
  for (const Kernel& kernel : kKernels) {
    if (std::strcmp(kernel.name, name) == 0) return &kernel;
  }
  return nullptr;
}

}  // namespace stand_in
