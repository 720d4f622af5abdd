// Copies and memsets. They are checked when issued, and touch memory, the host's included, only when run.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "driver.h"

namespace stand_in {
namespace {

// One end of a copy.
struct End {
  CUdeviceptr address;
  bool on_device;

  std::vector<Piece> pieces(int gpu, size_t size, int rights) const {
    if (on_device) return resolve(gpu, address, size, rights);
    require(address && !is_reserved(address));
    return {{reinterpret_cast<char*>(address), size, kHost}};
  }

  // Between a host pointer and mapped host pages, the driver may copy with the CPU, which then needs the rights too.
  GpuSet homes(int gpu, size_t size, int rights, End other) const {
    GpuSet homes = 0;
    CUdeviceptr at = address;
    for (const Piece& piece : pieces(gpu, size, rights)) {
      if (on_device && !other.on_device && piece.home == kHost) resolve(kHost, at, piece.size, rights);
      homes |= only(piece.home), at += piece.size;
    }
    return homes;
  }
};

End device(CUdeviceptr address) { return {address, true}; }
End host(const void* pointer) { return {reinterpret_cast<CUdeviceptr>(pointer), false}; }
End either(CUdeviceptr address) { return {address, is_reserved(address)}; }

bool drops(int gpu, const Piece& target) { return machine.faults.drop_writes[gpu] & only(target.home); }

void transfer(int gpu, End to, End from, size_t size) {
  std::vector<Piece> sources = from.pieces(gpu, size, PROT_READ);
  auto source = sources.begin();
  for (Piece target : to.pieces(gpu, size, PROT_WRITE)) {
    while (target.size) {
      size_t step = std::min(target.size, source->size);
      if (!drops(gpu, target)) {
        std::memmove(target.bytes, source->bytes, step);
        if (machine.faults.bad_reads[gpu] & only(source->home)) {
          for (size_t i = 0; i < step; ++i) target.bytes[i] ^= 1;
        }
      }
      target.bytes += step, target.size -= step;
      source->bytes += step, source->size -= step;
      if (!source->size) ++source;
    }
  }
}

int issuing_gpu(CUstream stream) {
  current_gpu();
  return stream_of(stream).gpu;
}

// `staged` keeps the source alive, where the driver owns it.
void copy(End to, End from, size_t size, CUstream stream, std::shared_ptr<void> staged = nullptr) {
  int gpu = issuing_gpu(stream);
  if (!size) return;
  GpuSet touches = to.homes(gpu, size, PROT_WRITE, from) | from.homes(gpu, size, PROT_READ, to);
  if (machine.faults.crash_copy[gpu] & touches) crash();
  auto run = [gpu, to, from, size, staged] { transfer(gpu, to, from, size); };
  enqueue(stream, {Operation::kCopy, run, touches});
}

void copy_and_wait(End to, End from, size_t size) {
  refuse_if_unsafe_for_capture();
  copy(to, from, size, CU_STREAM_LEGACY);
  finish(stream_of(CU_STREAM_LEGACY).work);
}

}  // namespace

// From pageable memory the real call returns once the last bytes are staged, which may be before they arrive.
DRIVER_CALL(cuMemcpyHtoD, CUdeviceptr to, const void* from, size_t size) {
  resolve(current_gpu(), to, size, PROT_WRITE);
  if (!size) return;
  require(from && !is_reserved(host(from).address));
  size_t direct = size - std::min<size_t>(size, 64 << 10);
  refuse_if_unsafe_for_capture();
  finish(order_on(stream_of(CU_STREAM_LEGACY)));
  copy_and_wait(device(to), host(from), direct);
  auto staged = std::make_shared<std::string>(static_cast<const char*>(from) + direct, size - direct);
  copy(device(to + direct), host(staged->data()), staged->size(), CU_STREAM_LEGACY, staged);
}

DRIVER_CALL(cuMemcpyDtoH, void* to, CUdeviceptr from, size_t size) { copy_and_wait(host(to), device(from), size); }

// Despite its name, this one does not wait.
DRIVER_CALL(cuMemcpyDtoD, CUdeviceptr to, CUdeviceptr from, size_t size) {
  copy(device(to), device(from), size, CU_STREAM_LEGACY);
}

DRIVER_CALL(cuMemcpyHtoDAsync, CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  copy(device(to), host(from), size, stream);
}

DRIVER_CALL(cuMemcpyDtoHAsync, void* to, CUdeviceptr from, size_t size, CUstream stream) {
  copy(host(to), device(from), size, stream);
}

DRIVER_CALL(cuMemcpyDtoDAsync, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  copy(device(to), device(from), size, stream);
}

DRIVER_CALL(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  // Memory from cuMemAlloc is copied between any two GPUs, if need be through the host. Mapped chunks are not.
  int gpu = issuing_gpu(stream), from_gpu = allocating_gpu(from), to_gpu = allocating_gpu(to);
  if (from_gpu != gpu || to_gpu < 0 || to_gpu == gpu) return copy(either(to), either(from), size, stream);
  auto run = [=] {
    std::string staged(size, 0);
    transfer(gpu, host(staged.data()), device(from), size);
    transfer(to_gpu, device(to), host(staged.data()), size);
  };
  enqueue(stream, {Operation::kCopy, run, only(gpu) | only(to_gpu)});
}

DRIVER_CALL(cuMemsetD8Async, CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  int gpu = issuing_gpu(stream);
  if (!size) return;
  auto run = [=] {
    for (const Piece& target : resolve(gpu, to, size, PROT_WRITE)) {
      if (!drops(gpu, target)) std::memset(target.bytes, value, target.size);
    }
  };
  enqueue(stream, {Operation::kCopy, run, device(to).homes(gpu, size, PROT_WRITE, device(to))});
}

}  // namespace stand_in
