// Calls the allocator's hooks with the types that PyTorch uses, and catches what they throw as it does.
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <exception>
#include <functional>
#include <thread>
#include <utility>

using Stream = struct CUstream_st*;
using PoolId = std::pair<unsigned long long, unsigned long long>;

static void* hooks;

template <class Type>
static std::function<Type> hook(const char* name) {
  return reinterpret_cast<Type*>(dlsym(hooks, name));
}

extern "C" {

void load(const char* path) { hooks = dlopen(path, RTLD_NOW); }

void* allocate(size_t size, int device, Stream stream, char* error) {
  try {
    return hook<void*(size_t, int, Stream)>("edgepack_allocate")(size, device, stream);
  } catch (const std::exception& failure) {
    strncpy(error, failure.what(), 1023);
    return nullptr;
  }
}

void release(void* address) { hook<void(void*, size_t, int, Stream)>("edgepack_free")(address, 0, 0, nullptr); }

void record_stream(void* address, Stream stream) {
  hook<void(void*, Stream)>("edgepack_record_stream")(address, stream);
}

void empty_cache() { hook<void()>("edgepack_empty_cache")(); }

void begin_capture(int pool, Stream captured) {
  auto filter = [captured](Stream stream) { return stream == captured; };
  hook<void(int, PoolId, std::function<bool(Stream)>)>("edgepack_begin_capture")(0, {pool, 0}, filter);
}

void end_capture(int pool) { hook<void(int, PoolId)>("edgepack_end_capture")(0, {pool, 0}); }

void drop_graph(int pool) { hook<void(int, PoolId)>("edgepack_drop_graph")(0, {pool, 0}); }

// As autograd does, on a thread that Python has never seen.
void* replace_on_a_thread(void* address, size_t size) {
  std::thread([&] {
    char error[1024];
    release(address);
    address = allocate(size, 0, nullptr, error);
  }).join();
  return address;
}

void use_after_shutdown(void* address) {
  static struct Late {
    void* address;
    ~Late() {
      char error[1024] = "";
      release(address);
      empty_cache();
      allocate(1 << 20, 0, nullptr, error);
      puts(error);
    }
  } late{address};
}
}
