// Virtual memory: a range is an inaccessible mmap, a chunk is a memfd, and a mapping is a view of one.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "driver.h"

namespace stand_in {
namespace {

const size_t kPage = getpagesize();
constexpr size_t kPoisoned = 4 << 20;  // Poisoning more would commit pages that most tests never touch.
constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// Follows a chunk's bytes in its file, so that the descriptor alone tells an importer where the chunk lives.
struct Trailer {
  static constexpr std::uint64_t kMagic = 0x6e692d646e617473;
  std::uint64_t magic;
  std::int64_t home;
};

// Exported chunks by inode, so that importing one's own chunk keeps it charged, once.
auto& exported = *new std::map<ino_t, std::weak_ptr<Chunk>>;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

template <class Map>
auto containing(Map& map, CUdeviceptr address) {
  auto next = map.upper_bound(address);
  if (next == map.begin()) return map.end();
  --next;
  return address - next->first < next->second.size ? next : map.end();
}

size_t free_bytes(int gpu) {
  return machine.memory - std::min(machine.memory, machine.used[gpu] + machine.faults.taken[gpu]);
}

int home_of(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
    int gpu = gpu_of(location.id);
    require(!(machine.faults.no_vmm & only(gpu)), CUDA_ERROR_NOT_SUPPORTED);
    return gpu;
  }
  const Faults& faults = machine.faults;
  bool numa = location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
  require(numa || location.type == CU_MEM_LOCATION_TYPE_HOST);
  require(faults.version >= (numa ? 12020 : 13000));
  require(!(numa ? faults.no_numa_pages : faults.no_host_pages), CUDA_ERROR_NOT_SUPPORTED);
  return kHost;
}

int home_of(const CUmemAllocationProp& properties) {
  const CUmemLocation& location = properties.location;
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED);
  require(!(properties.requestedHandleTypes & ~kDescriptor), CUDA_ERROR_NOT_SUPPORTED);
  require(location.type != CU_MEM_LOCATION_TYPE_HOST || !properties.requestedHandleTypes);
  require(location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA || location.id == 0);
  return home_of(location);
}

// Ranges of cuMemAddressReserve.
size_t addresses_reserved() {
  size_t total = 0;
  for (auto& [start, range] : machine.ranges) total += range.allocation ? 0 : range.size;
  return total;
}

// Takes ownership of `fd`.
std::shared_ptr<Chunk> open_chunk(int fd, int home, size_t size) {
  require(fd >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  auto chunk = std::make_shared<Chunk>();
  chunk->fd = fd, chunk->home = home, chunk->size = size;
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  require(bytes != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  chunk->bytes = static_cast<char*>(bytes);
  return chunk;
}

std::shared_ptr<Chunk> new_chunk(int home, size_t size, bool exportable) {
  static const auto& poison = *new std::string(kPoisoned, '\xa5');
  require(home == kHost || size <= free_bytes(home), CUDA_ERROR_OUT_OF_MEMORY);
  auto chunk = open_chunk(memfd_create("stand-in", MFD_CLOEXEC), home, size);
  Trailer trailer{Trailer::kMagic, home};
  require(pwrite(chunk->fd, &trailer, sizeof trailer, size) > 0 &&
              pwrite(chunk->fd, poison.data(), std::min(size, kPoisoned), 0) > 0,
          CUDA_ERROR_OUT_OF_MEMORY);
  if (!exportable) close(std::exchange(chunk->fd, -1));
  machine.used[home] += chunk->charged = size;
  return chunk;
}

void* map_nothing(CUdeviceptr address, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* start = mmap(reinterpret_cast<void*>(address), size, PROT_NONE, flags, -1, 0);
  require(start != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return start;
}

// A range ends in a guard page, so that running off it never lands in a neighbour.
CUdeviceptr reserve(size_t size, size_t alignment) {
  require(size < size_t{1} << 56 && alignment < size_t{1} << 56, CUDA_ERROR_OUT_OF_MEMORY);
  char* start = static_cast<char*>(map_nothing(0, size + kPage + alignment));
  size_t skipped = -reinterpret_cast<size_t>(start) % alignment;
  if (skipped) munmap(start, skipped);
  munmap(start + skipped + size + kPage, alignment - skipped);
  auto address = reinterpret_cast<CUdeviceptr>(start + skipped);
  machine.ranges[address] = {size, std::nullopt};
  return address;
}

void unreserve(CUdeviceptr address) {
  munmap(reinterpret_cast<void*>(address), machine.ranges.at(address).size + kPage);
  machine.ranges.erase(address);
}

void place(const Chunk& chunk, CUdeviceptr address, size_t size) {
  // An old size of zero makes a second view of the same pages, and needs no descriptor.
  void* view = mremap(chunk.bytes, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, reinterpret_cast<void*>(address));
  require(view != MAP_FAILED && mprotect(view, size, PROT_NONE) == 0, CUDA_ERROR_OUT_OF_MEMORY);
}

bool overlaps_mapping(CUdeviceptr address, size_t size) {
  auto& mappings = machine.mappings;
  return containing(mappings, address) != mappings.end() ||
         mappings.lower_bound(address) != mappings.lower_bound(address + size);
}

// The cuMemMap mappings that make up a span exactly.
std::vector<CUdeviceptr> whole_mappings(CUdeviceptr address, size_t size) {
  auto range = containing(machine.ranges, address);
  require(size && range != machine.ranges.end() && !range->second.allocation);
  std::vector<CUdeviceptr> starts;
  while (size) {
    size_t step = lookup(machine.mappings, address, CUDA_ERROR_INVALID_VALUE).size;
    require(step <= size);
    starts.push_back(address);
    address += step, size -= step;
  }
  return starts;
}

// Kernels' pointers are opaque, so any unfinished work of a GPU with access counts as a use. The exception
// is what other threads queued after this one synchronised: a caller can wait for no more than that.
void forget_mapping(const char* call, CUdeviceptr address) {
  const Mapping& mapping = machine.mappings.at(address);
  for (auto& [id, operation] : machine.queued) {
    if (operation.kind == Operation::kHostFunction || !mapping.rights[operation.gpu]) continue;
    auto waited = synchronized_at.find(operation.gpu);
    if (operation.thread != std::this_thread::get_id() && waited != synchronized_at.end() && id > waited->second)
      continue;
    std::ostringstream text;
    text << call << " of " << mapping.size << " bytes at " << reinterpret_cast<void*>(address) << " while GPU "
         << operation.gpu << " has work queued";
    machine.violations.push_back(text.str());
    break;
  }
  machine.mappings.erase(address);
}

}  // namespace

Chunk::~Chunk() {
  if (bytes) munmap(bytes, size);
  if (fd >= 0) close(fd);
  machine.used[home] -= charged;
}

bool is_reserved(CUdeviceptr address) { return containing(machine.ranges, address) != machine.ranges.end(); }

int allocating_gpu(CUdeviceptr address) {
  auto range = containing(machine.ranges, address);
  if (range == machine.ranges.end() || !range->second.allocation) return -1;
  return machine.mappings.at(*range->second.allocation).chunk->home;
}

bool is_pinned(CUdeviceptr address) { return containing(machine.pinned, address) != machine.pinned.end(); }

std::vector<Piece> resolve(int gpu, CUdeviceptr address, size_t size, int rights) {
  std::vector<Piece> pieces;
  while (size) {
    auto found = containing(machine.mappings, address);
    require(found != machine.mappings.end() && (found->second.rights[gpu] & rights) == rights);
    auto& [start, mapping] = *found;
    size_t step = std::min<size_t>(size, start + mapping.size - address);
    pieces.push_back({mapping.bytes + (address - start), step, mapping.chunk->home});
    address += step, size -= step;
  }
  return pieces;
}

void free_allocations(int gpu) {
  for (auto [start, range] : std::map(machine.ranges)) {
    if (!range.allocation || machine.mappings.at(*range.allocation).chunk->home != gpu) continue;
    machine.mappings.erase(*range.allocation);
    unreserve(start);
  }
}

// It lasts as long as the process.
DRIVER_CALL(cuMemHostAlloc, void** address, size_t size, unsigned flags) {
  current_gpu();
  require(address && size && flags == CU_MEMHOSTALLOC_DEVICEMAP);
  refuse_if_unsafe_for_capture();
  *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(*address != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  machine.pinned[reinterpret_cast<CUdeviceptr>(*address)] = {size, std::nullopt};
}

DRIVER_CALL(cuMemGetInfo, size_t* free, size_t* total) {
  int gpu = current_gpu();
  if (free) *free = free_bytes(gpu);
  if (total) *total = machine.memory;
}

DRIVER_CALL(cuMemGetAllocationGranularity, size_t* granularity, const CUmemAllocationProp* properties,
            CUmemAllocationGranularity_flags) {
  home_of(deref(properties));
  deref(granularity) = kGranularity;
}

DRIVER_CALL(cuMemAddressReserve, CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr hint,
            unsigned long long flags) {
  require(address && size && size % kGranularity == 0 && hint % kPage == 0 && !flags);
  require((alignment & (alignment - 1)) == 0);
  require(addresses_reserved() + size <= machine.faults.addresses, CUDA_ERROR_OUT_OF_MEMORY);
  *address = reserve(size, std::max(alignment, kGranularity));
}

DRIVER_CALL(cuMemAddressFree, CUdeviceptr address, size_t size) {
  const Range& range = lookup(machine.ranges, address, CUDA_ERROR_INVALID_VALUE);
  require(range.size == size && !overlaps_mapping(address, size));
  unreserve(address);
}

DRIVER_CALL(cuMemCreate, CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
            unsigned long long flags) {
  require(size && size % kGranularity == 0 && !flags);
  int home = home_of(deref(properties));
  bool numa = properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
  require(!numa || !machine.faults.numa_pages_refused);
  GpuSet asking = home == kHost ? only(current_gpu()) : only(home);
  // Under WSL2, this is how cuMemCreate is reported to decline what it lacks.
  require(!properties->requestedHandleTypes || !(machine.faults.handles_refused & asking), CUDA_ERROR_INVALID_DEVICE);
  auto chunk = new_chunk(home, size, properties->requestedHandleTypes);
  chunk->numa = numa;
  create(machine.handles, handle, chunk);
}

DRIVER_CALL(cuMemRelease, CUmemGenericAllocationHandle handle) { require(machine.handles.erase(handle)); }

DRIVER_CALL(cuMemMap, CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
            unsigned long long flags) {
  auto chunk = lookup(machine.handles, handle, CUDA_ERROR_INVALID_VALUE);
  require(size && size % kGranularity == 0 && address % kGranularity == 0 && size <= chunk->size && !flags);
  require(offset == 0 && size == chunk->size, CUDA_ERROR_NOT_SUPPORTED);
  auto range = containing(machine.ranges, address);
  require(range != machine.ranges.end() && address + size <= range->first + range->second.size);
  require(!overlaps_mapping(address, size));
  place(*chunk, address, size);
  machine.mappings[address] = {size, chunk, chunk->bytes};
}

DRIVER_CALL(cuMemUnmap, CUdeviceptr address, size_t size) {
  for (CUdeviceptr start : whole_mappings(address, size)) forget_mapping("cuMemUnmap", start);
  map_nothing(address, size);
}

DRIVER_CALL(cuMemSetAccess, CUdeviceptr address, size_t size, const CUmemAccessDesc* grants, size_t count) {
  require(grants && count);
  std::map<CUdeviceptr, Mapping> changed;  // Copies, so that a refusal changes nothing.
  for (CUdeviceptr start : whole_mappings(address, size)) {
    Mapping& mapping = changed[start] = machine.mappings.at(start);
    for (const CUmemAccessDesc* grant = grants; grant != grants + count; ++grant) {
      int who = home_of(grant->location), home = mapping.chunk->home;
      bool numa = grant->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
      require(who != kHost || (home == kHost && numa == mapping.chunk->numa), CUDA_ERROR_NOT_SUPPORTED);
      require(who == kHost || !grant->flags || can_access(who, home), CUDA_ERROR_INVALID_DEVICE);
      static_assert(CU_MEM_ACCESS_FLAGS_PROT_READ == PROT_READ &&
                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE == (PROT_READ | PROT_WRITE));
      require(grant->flags <= CU_MEM_ACCESS_FLAGS_PROT_READWRITE && grant->flags != PROT_WRITE);
      mapping.rights[who] = grant->flags;
    }
  }
  for (auto& [start, mapping] : changed) {
    mprotect(reinterpret_cast<void*>(start), mapping.size, mapping.rights[kHost]);
    machine.mappings[start] = mapping;
  }
}

DRIVER_CALL(cuMemExportToShareableHandle, void* out, CUmemGenericAllocationHandle handle,
            CUmemAllocationHandleType type, unsigned long long flags) {
  auto chunk = lookup(machine.handles, handle, CUDA_ERROR_INVALID_VALUE);
  struct stat file;
  require(out && type == kDescriptor && !flags && fstat(chunk->fd, &file) == 0);
  int fd = fcntl(chunk->fd, F_DUPFD_CLOEXEC, 0);
  require(fd >= 0, CUDA_ERROR_OPERATING_SYSTEM);
  erase_where(exported, [](auto& entry) { return entry.second.expired(); });
  exported[file.st_ino] = chunk;
  *static_cast<int*>(out) = fd;
}

DRIVER_CALL(cuMemImportFromShareableHandle, CUmemGenericAllocationHandle* handle, void* descriptor,
            CUmemAllocationHandleType type) {
  auto fd = reinterpret_cast<std::uintptr_t>(descriptor);
  struct stat file;
  Trailer trailer;
  require(type == kDescriptor && fd <= INT32_MAX && fstat(fd, &file) == 0);
  size_t size = file.st_size - sizeof trailer;
  require(pread(fd, &trailer, sizeof trailer, size) == sizeof trailer && trailer.magic == Trailer::kMagic);
  if (trailer.home != kHost) ordinal_of(trailer.home);  // The card must be visible here, under any ordinal.
  auto chunk = exported[file.st_ino].lock();
  if (!chunk) chunk = open_chunk(fcntl(fd, F_DUPFD_CLOEXEC, 0), trailer.home, size);
  create(machine.handles, handle, chunk);
}

DRIVER_CALL(cuMemGetAllocationPropertiesFromHandle, CUmemAllocationProp* properties,
            CUmemGenericAllocationHandle handle) {
  const Chunk& chunk = *lookup(machine.handles, handle, CUDA_ERROR_INVALID_VALUE);
  deref(properties) = {};
  properties->type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties->requestedHandleTypes = chunk.fd < 0 ? CU_MEM_HANDLE_TYPE_NONE : kDescriptor;
  CUmemLocationType host = chunk.numa ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_HOST;
  properties->location =
      chunk.home == kHost ? CUmemLocation{host, 0} : CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, ordinal_of(chunk.home)};
}

DRIVER_CALL(cuMemAlloc, CUdeviceptr* address, size_t size) {
  int gpu = current_gpu();
  refuse_if_unsafe_for_capture();
  require(address && size);
  require(size <= machine.memory, CUDA_ERROR_OUT_OF_MEMORY);
  auto chunk = new_chunk(gpu, round_up(size, kPage), false);
  CUdeviceptr start = reserve(chunk->size, kPage);
  place(*chunk, start, chunk->size);
  size_t offset = chunk->size - round_up(size, 256);  // As near the guard page as alignment allows.
  machine.ranges[start].allocation = *address = start + offset;
  Mapping& mapping = machine.mappings[*address] = {size, chunk, chunk->bytes + offset};
  mapping.rights[gpu] = PROT_READ | PROT_WRITE;
}

DRIVER_CALL(cuMemFree, CUdeviceptr address) {
  current_gpu();
  refuse_if_unsafe_for_capture();
  if (!address) return;
  auto range = containing(machine.ranges, address);
  require(range != machine.ranges.end() && range->second.allocation == address);
  forget_mapping("cuMemFree", address);
  unreserve(range->first);
}

}  // namespace stand_in
