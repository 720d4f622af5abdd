// The functions that PyTorch's CUDAPluggableAllocator calls. It holds no lock of its own meanwhile.
#pragma once

#include <stdexcept>
#include <string>

#include "_block_cache.h"

namespace edgepack {

// These are set when the module is imported. The last two take the GIL, and leave a message if they fail.
inline int (*python_runs)();
inline uintptr_t (*allocate_new)(const BlockKey&, int device, std::string& error);
inline void (*flush_all)(std::string& error);

}  // namespace edgepack

#pragma GCC visibility push(default)
extern "C" {

// PyTorch does not check the result, so a failure must be thrown. It reaches Python as a RuntimeError.
void* edgepack_allocate(size_t nbytes, int device, CUstream_st* stream) {
  if (!nbytes) return nullptr;
  auto& cache = edgepack::BlockCache::get();
  edgepack::BlockKey key = cache.key_for(cache.route(device), device, nbytes, reinterpret_cast<uintptr_t>(stream));
  uintptr_t address = cache.reuse(key);
  if (!address) {
    if (!edgepack::python_runs()) throw std::runtime_error("edgepack cannot allocate after Python has shut down");
    std::string error;
    address = edgepack::allocate_new(key, device, error);
    if (!address) throw std::runtime_error(error);
  }
  return reinterpret_cast<void*>(address);
}

void edgepack_free(void* address, size_t, int, CUstream_st*) {
  edgepack::BlockCache::get().free(reinterpret_cast<uintptr_t>(address));
}

void edgepack_record_stream(void* address, CUstream_st* stream) {
  edgepack::BlockCache::get().record_stream(reinterpret_cast<uintptr_t>(address), reinterpret_cast<uintptr_t>(stream));
}

void edgepack_empty_cache() {
  std::string error;
  if (edgepack::python_runs()) edgepack::flush_all(error);
  if (!error.empty()) throw std::runtime_error(error);
}

void edgepack_begin_capture(int device, edgepack::GraphPool pool, edgepack::StreamFilter covers) {
  edgepack::BlockCache::get().begin_capture(device, pool, std::move(covers));
}

void edgepack_end_capture(int device, edgepack::GraphPool pool) {
  edgepack::BlockCache::get().end_capture(device, pool);
}

void edgepack_drop_graph(int, edgepack::GraphPool pool) { edgepack::BlockCache::get().drop_graph(pool); }
}
#pragma GCC visibility pop
