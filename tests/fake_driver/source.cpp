// Takes the place of jit.cpp under a sanitizer: whatever the PTX says, the kernels are the product's source, compiled
// by g++. A sanitizer then sees that source's undefined behaviour, and names its lines.
#include "shim.h"

#include "driver.h"

namespace stand_in {
namespace {

std::vector<Kernel> kernels;

template <class Op>
void run_thread(const void* parameter);

}  // namespace
}  // namespace stand_in

#define EDGEPACK_DEFINE_OPERATION(Op) \
  static const bool registered_##Op = \
      (stand_in::kernels.push_back({"edgepack_" #Op, sizeof(Op), stand_in::run_thread<Op>}), true)

#include "gpu/execute.cuh"

namespace stand_in {
namespace {

template <class Op>
void run_thread(const void* parameter) {
  static_assert(std::is_trivially_copyable_v<Op> && sizeof(Op) <= 4096, "not a kernel parameter");
  alignas(Op) unsigned char op[sizeof(Op)];
  std::memcpy(op, parameter, sizeof op);
  edgepack::gpu::execute(*reinterpret_cast<const Op*>(op));
}

const bool terminated = (kernels.push_back({}), true);

}  // namespace

const Kernel* compile(const std::string&, std::string&) { return kernels.data(); }

}  // namespace stand_in
