// Turns a module's PTX into kernels, as the real driver's JIT compiler does, and caches the result as it does.
//
// The build defines STAND_IN_JIT, the command that runs ptx/; STAND_IN_CXX, the compiler that that is to use; and
// STAND_IN_MODULES, a folder whose name changes with the translator.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "driver.h"
#include "kernel.h"

namespace stand_in {
namespace {

// A file in memory. Its path lets this process and its children open it, each from its start.
struct MemoryFile {
  int fd = memfd_create("stand-in", MFD_CLOEXEC);
  std::string path = "/proc/self/fd/" + std::to_string(fd);
  ~MemoryFile() { close(fd); }
};

// Returns what the translator printed.
std::string translate(const std::string& ptx, const std::string& library) {
  Dl_info driver;
  dladdr(reinterpret_cast<void*>(&run_grid), &driver);
  const char* command[] = {STAND_IN_JIT, library.c_str(), driver.dli_fname, STAND_IN_CXX, nullptr};
  MemoryFile input, output;
  std::ofstream(input.path) << ptx;

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.fd, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output.fd, STDERR_FILENO);
  pid_t child;
  int failure = posix_spawn(&child, command[0], &files, nullptr, const_cast<char**>(command), environ);
  posix_spawn_file_actions_destroy(&files);
  if (failure) return std::string("cannot run ") + command[0];
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;

  std::ostringstream log;
  log << std::ifstream(output.path).rdbuf();
  return log.str();
}

}  // namespace

const Kernel* compile(const std::string& ptx, std::string& log) {
  std::string library = STAND_IN_MODULES "/" + std::to_string(std::hash<std::string>()(ptx)) + ".so";
  if (access(library.c_str(), F_OK)) log = translate(ptx, library);
  void* module = dlopen(library.c_str(), RTLD_NOW);  // It is never closed, since queued work may outlive a module.
  if (!module && log.empty()) log = dlerror();
  return module ? static_cast<const Kernel*>(dlsym(module, "ptx_kernels")) : nullptr;
}

}  // namespace stand_in
