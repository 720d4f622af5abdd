// Modules and launches.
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

int capability_needed_for(const char* ptx) {
  const char* directive = std::strstr(ptx, ".target ");
  int capability;
  require(directive && std::sscanf(directive, ".target sm_%3d", &capability) == 1, CUDA_ERROR_INVALID_IMAGE);
  return capability;
}

// If the PTX is refused, the reason is in `log`.
void load_module(CUmodule* handle, const void* image, std::string& log) {
  int gpu = current_gpu();
  require(image);
  auto ptx = static_cast<const char*>(image);
  require(driver_needed_for(ptx) <= machine.faults.version, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
  refuse_if_unsafe_for_capture();
  const Kernel* kernels = nullptr;
  if (capability_needed_for(ptx) > capability_of(gpu))
    log = "the PTX's target is newer than this GPU";
  else if (machine.faults.jit_error & only(gpu))
    log = "an injected fault of the JIT compiler";
  else
    kernels = compile(ptx, log);
  require(kernels, CUDA_ERROR_INVALID_PTX);
  create(machine.modules, handle, {gpu, kernels});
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
  std::string log;
  load_module(handle, image, log);
}

// The only options are the two that ask for the error log.
DRIVER_CALL(cuModuleLoadDataEx, CUmodule* handle, const void* image, unsigned count, CUjit_option* options,
            void** values) {
  require(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
          CUDA_ERROR_NOT_SUPPORTED);
  std::string log;
  try {
    load_module(handle, image, log);
  } catch (CUresult) {
    std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]), "%s", log.c_str());
    throw;
  }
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
    const Kernel* kernel = module.kernels;
    while (kernel->name && std::strcmp(kernel->name, name)) ++kernel;
    require(kernel->name, CUDA_ERROR_NOT_FOUND);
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
  size_t watchdog = machine.faults.watchdog[gpu];
  auto run = [=] {
    size_t loads = run_grid({kernel, parameter.data(), blocks, threads, miscalculates});
    if (watchdog && loads > watchdog) {
      machine.violations.push_back("the watchdog would have ended " + std::string(kernel->name) +
                                   ", in which one thread made " + std::to_string(loads) + " loads");
    }
  };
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
