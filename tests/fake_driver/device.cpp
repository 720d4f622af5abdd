// Initialisation, devices and their primary contexts.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "driver.h"

namespace stand_in {
namespace {

constexpr Id kFirstContext = 0x1000;

int gpu_of_context(CUcontext context) {
  for (int gpu : machine.visible) {
    if (context != context_of(gpu)) continue;
    require(machine.contexts[gpu].retained, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return gpu;
  }
  throw CUDA_ERROR_INVALID_CONTEXT;
}

// An older driver does not know the later attributes.
int since(int version, int value) {
  require(machine.faults.version >= version);
  return value;
}

int attribute_of(int gpu, CUdevice_attribute attribute) {
  const Faults& faults = machine.faults;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 2;  // Few enough to be quick, and enough for a scan to have a last block.
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return 1024;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
      return 32;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return capability_of(gpu) / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return capability_of(gpu) % 10;
    case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT:
      return faults.watchdog[gpu] != 0;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
      return !(faults.no_vmm & only(gpu));
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return since(12090, !faults.no_numa_pages);
    case CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return since(13000, !faults.no_host_pages);
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
      return 1;
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID:
      return since(12020, faults.nearest_node);
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
      return gpu + 1;
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
      return 0;
    default:
      throw CUDA_ERROR_INVALID_VALUE;  // Better than an invented answer.
  }
}

// The last release takes everything that the context owned with it.
void reset(int gpu) {
  auto owned = [gpu](auto& entry) { return entry.second.gpu == gpu; };
  erase_where(machine.queued, owned);
  erase_where(machine.streams, owned);
  erase_where(machine.events, owned);
  erase_where(machine.modules, owned);
  erase_where(machine.functions, [](auto& entry) { return !machine.modules.count(entry.second.module); });
  free_allocations(gpu);
  machine.contexts[gpu] = {};
}

}  // namespace

int gpu_of(CUdevice device) {
  require(static_cast<size_t>(device) < machine.visible.size(), CUDA_ERROR_INVALID_DEVICE);
  return machine.visible[device];
}

CUdevice ordinal_of(int gpu) {
  auto found = std::find(machine.visible.begin(), machine.visible.end(), gpu);
  require(found != machine.visible.end(), CUDA_ERROR_INVALID_DEVICE);
  return found - machine.visible.begin();
}

CUcontext context_of(int gpu) { return reinterpret_cast<CUcontext>(kFirstContext + 16 * gpu); }

int current_gpu() {
  require(!context_stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  return gpu_of_context(context_of(context_stack.back()));
}

bool can_access(int gpu, int home) { return gpu == home || !(machine.faults.no_peer[gpu] & only(home)); }

int capability_of(int gpu) { return machine.faults.capability[gpu] ? machine.faults.capability[gpu] : 75; }

DRIVER_CALL(cuInit, unsigned flags) {
  require(flags == 0);
  configure();
  require(machine.faults.init == CUDA_SUCCESS, machine.faults.init);
  auto& visible = machine.visible;
  require(!visible.empty(), CUDA_ERROR_NO_DEVICE);
  require(std::set(visible.begin(), visible.end()).size() == visible.size(), CUDA_ERROR_INVALID_DEVICE);
  machine.initialised = true;
}

DRIVER_CALL(cuDriverGetVersion, int* version) {
  configure();
  deref(version) = machine.faults.version;
}

DRIVER_CALL(cuDeviceGetCount, int* count) { deref(count) = machine.visible.size(); }

DRIVER_CALL(cuDeviceGet, CUdevice* device, int ordinal) { deref(device) = ordinal_of(gpu_of(ordinal)); }

DRIVER_CALL(cuDeviceGetName, char* name, int size, CUdevice device) {
  gpu_of(device);
  require(name && size > 0);
  std::snprintf(name, size, "edgepack stand-in GPU");
}

DRIVER_CALL(cuDeviceGetUuid, CUuuid* uuid, CUdevice device) {
  int gpu = gpu_of(device);
  std::memcpy(deref(uuid).bytes, "..stand-in GPU..", sizeof uuid->bytes);
  uuid->bytes[0] = uuid->bytes[15] = gpu;
}

DRIVER_CALL(cuDeviceGetAttribute, int* value, CUdevice_attribute attribute, CUdevice device) {
  deref(value) = attribute_of(gpu_of(device), attribute);
}

DRIVER_CALL(cuDeviceTotalMem, size_t* bytes, CUdevice device) {
  gpu_of(device);
  deref(bytes) = machine.memory;
}

DRIVER_CALL(cuDeviceCanAccessPeer, int* can, CUdevice device, CUdevice peer) {
  // A device is not its own peer.
  deref(can) = can_access(gpu_of(device), gpu_of(peer)) && device != peer;
}

DRIVER_CALL(cuDevicePrimaryCtxRetain, CUcontext* context, CUdevice device) {
  int gpu = gpu_of(device);
  deref(context) = context_of(gpu);
  ++machine.contexts[gpu].retained;
}

DRIVER_CALL(cuDevicePrimaryCtxRelease, CUdevice device) {
  int gpu = gpu_of(device);
  int& retained = machine.contexts[gpu].retained;
  if (retained == 1) finish(work_on(gpu));
  require(retained, CUDA_ERROR_INVALID_CONTEXT);
  if (--retained == 0) reset(gpu);
}

DRIVER_CALL(cuCtxPushCurrent, CUcontext context) {
  require(context);
  context_stack.push_back(gpu_of_context(context));
}

DRIVER_CALL(cuCtxPopCurrent, CUcontext* context) {
  require(!context_stack.empty(), CUDA_ERROR_INVALID_CONTEXT);
  if (context) *context = context_of(context_stack.back());
  context_stack.pop_back();
}

DRIVER_CALL(cuCtxGetCurrent, CUcontext* context) {
  deref(context) = context_stack.empty() ? nullptr : context_of(context_stack.back());
}

DRIVER_CALL(cuCtxSetCurrent, CUcontext context) {
  int gpu = context ? gpu_of_context(context) : 0;
  if (!context_stack.empty()) context_stack.pop_back();
  if (context) context_stack.push_back(gpu);
}

DRIVER_CALL(cuCtxGetDevice, CUdevice* device) { deref(device) = ordinal_of(current_gpu()); }

DRIVER_CALL(cuCtxSynchronize, void) {
  int gpu = current_gpu();
  for (auto& [id, stream] : machine.streams) {
    if (stream.gpu == gpu) refuse_if_captured(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  synchronized_at[gpu] = machine.last_id;
  finish(work_on(gpu));
}

}  // namespace stand_in
