// Takes the place of jit.cpp under a sanitizer: whatever the PTX says, the kernels are the product's source, compiled
// by g++. A sanitizer then sees that source's undefined behaviour, and names its lines.
#include "shim.h"

#include "driver.h"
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
constexpr Kernel kKernels[] = {EDGEPACK_OPS(KERNEL){}};

}  // namespace

const Kernel* compile(const std::string&, std::string&) { return kKernels; }

}  // namespace stand_in
