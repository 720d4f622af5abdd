// Modules and launches. The PTX is only checked against the kernels that g++ compiled; it never runs.
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "driver.h"
#include "kernel.h"

namespace stand_in {
namespace {

// PTX 9.0 came with CUDA 13.0, and 8.0 with 12.0. CUDA 12.6 brought no new version.
int driver_needed_for(const char* ptx) {
  const char* directive = std::strstr(ptx, ".version ");
  int major, minor;
  require(directive && std::sscanf(directive, ".version %2d.%2d", &major, &minor) == 2, CUDA_ERROR_INVALID_IMAGE);
  return (major + 4) * 1000 + (minor + (major == 8 && minor > 5)) * 10;
}

// A struct passed by value reads `.entry name(.param .align 8 .b8 name_param_0[size])`.
size_t parameter_size(const std::string& ptx, const std::string& name) {
  size_t entry = ptx.find(".entry " + name + "(");
  require(entry != ptx.npos, CUDA_ERROR_NOT_FOUND);
  size_t bracket = ptx.find_first_of("[)", entry);
  return bracket != ptx.npos && ptx[bracket] == '[' ? std::strtoul(&ptx[bracket + 1], nullptr, 10) : 0;
}

Module& current_module(Id id) {
  int gpu = current_gpu();
  Module& module = lookup(machine.modules, id);
  require(module.gpu == gpu, CUDA_ERROR_INVALID_HANDLE);
  return module;
}

const Kernel& kernel_of(CUfunction handle) {
  const Function& function = lookup(machine.functions, handle);
  current_module(function.module);
  return *function.kernel;
}

}  // namespace

void crash() {
  prctl(PR_SET_DUMPABLE, 0);  // A planned death needs no core file.
  std::signal(SIGSEGV, SIG_DFL);
  std::raise(SIGSEGV);
  std::abort();
}

DRIVER_CALL(cuModuleLoadData, CUmodule* handle, const void* image) {
  int gpu = current_gpu();
  require(image);
  auto ptx = static_cast<const char*>(image);
  require(driver_needed_for(ptx) <= machine.faults.version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  refuse_if_unsafe_for_capture();
  create(machine.modules, handle, {gpu, ptx});
}

DRIVER_CALL(cuModuleUnload, CUmodule handle) {
  Id id = reinterpret_cast<Id>(handle);
  for (auto& [name, function] : current_module(id).functions) machine.functions.erase(function);
  machine.modules.erase(id);
}

DRIVER_CALL(cuModuleGetFunction, CUfunction* function, CUmodule handle, const char* name) {
  Id id = reinterpret_cast<Id>(handle);
  Module& module = current_module(id);
  require(function && name);
  if (!module.functions.count(name)) {
    size_t size = parameter_size(module.ptx, name);
    const Kernel* kernel = find_kernel(name);
    require(kernel, CUDA_ERROR_NOT_FOUND);
    if (size != kernel->parameter_size) {
      machine.violations.push_back(std::string(name) + " takes " + std::to_string(size) + " bytes in the PTX and " +
                                   std::to_string(kernel->parameter_size) + " on the host");
      throw CUDA_ERROR_INVALID_PTX;
    }
    create(machine.functions, &module.functions[name], {id, kernel});
  }
  *function = reinterpret_cast<CUfunction>(module.functions[name]);
}

DRIVER_CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks, CUfunction function, int threads, size_t) {
  kernel_of(function);
  require(threads > 0);
  deref(blocks) = threads <= int{kMaxThreads} ? 2 : 0;
}

Operation kernel_operation(const CUDA_KERNEL_NODE_PARAMS& launch) {
  int gpu = current_gpu();
  const Kernel* kernel = &kernel_of(launch.func);
  unsigned blocks = launch.gridDimX, threads = launch.blockDimX;
  require(blocks && blocks <= INT32_MAX && threads && threads <= kMaxThreads);
  require(launch.gridDimY == 1 && launch.gridDimZ == 1 && launch.blockDimY == 1 && launch.blockDimZ == 1 &&
              !launch.sharedMemBytes && !launch.extra,
          CUDA_ERROR_NOT_SUPPORTED);
  require(launch.kernelParams && launch.kernelParams[0]);
  if (machine.faults.crash & only(gpu)) crash();

  std::string parameter(static_cast<const char*>(launch.kernelParams[0]), kernel->parameter_size);
  bool miscalculates = machine.faults.wrong_bytes & only(gpu);
  auto run = [=] { run_grid({kernel, parameter.data(), blocks, threads, miscalculates}); };
  return {Operation::kKernel, run, 0, gpu};
}

DRIVER_CALL(cuLaunchKernel, CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
            unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void** parameters,
            void** extra) {
  require(stream_of(stream).gpu == current_gpu(), CUDA_ERROR_INVALID_HANDLE);
  enqueue(stream, kernel_operation({function, blocks, grid_y, grid_z, threads, block_y, block_z, shared_bytes,
                                    parameters, extra, nullptr, nullptr}));
}

}  // namespace stand_in
