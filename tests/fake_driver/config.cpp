// Reads the machine and its faults from the environment.
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "driver.h"

namespace stand_in {
namespace {

size_t number(std::string_view text, size_t most = SIZE_MAX) {
  size_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  require(error == std::errc() && end == text.end() && value <= most);
  return value;
}

int gpu_number(std::string_view text) { return number(text, kMaxGpus - 1); }

std::pair<std::string_view, std::string_view> split(std::string_view text, char separator) {
  size_t at = text.find(separator);
  require(at != text.npos);
  return {text.substr(0, at), text.substr(at + 1)};
}

void add_fault(Faults& faults, std::string_view item) {
  auto [name, value] = split(item, '=');
  auto add_pair = [value = value](auto& sets) {
    auto [from, to] = split(value, '>');
    sets[gpu_number(from)] |= only(gpu_number(to));
  };
  auto add_amount = [value = value](auto& amounts) {
    auto [gpu, amount] = split(value, ':');
    amounts[gpu_number(gpu)] = number(amount, INT64_MAX);
  };
  if (name == "init") {
    faults.init = static_cast<CUresult>(number(value, CUDA_ERROR_UNKNOWN));
  } else if (name == "version") {
    faults.version = number(value, INT32_MAX);
  } else if (name == "empty_node") {
    faults.nearest_node = number(value, INT32_MAX);
  } else if (name == "taken") {
    add_amount(faults.taken);
  } else if (name == "capability") {
    add_amount(faults.capability);
  } else if (name == "watchdog") {
    add_amount(faults.watchdog);
  } else if (name == "addresses") {
    faults.addresses = number(value);
  } else if (name == "no_pages") {
    require(value == "numa" || value == "host");
    (value == "numa" ? faults.no_numa_pages : faults.no_host_pages) = true;
  } else if (name == "pages_refused") {
    require(value == "numa");
    faults.numa_pages_refused = true;
  } else if (name == "handles_refused") {
    faults.handles_refused |= only(gpu_number(value));
  } else if (name == "jit_error") {
    faults.jit_error |= only(gpu_number(value));
  } else if (name == "no_vmm") {
    faults.no_vmm |= only(gpu_number(value));
  } else if (name == "wrong_bytes") {
    faults.wrong_bytes |= only(gpu_number(value));
  } else if (name == "crash") {
    faults.crash |= only(gpu_number(value));
  } else if (name == "no_peer") {
    add_pair(faults.no_peer);
  } else if (name == "drop_writes") {
    add_pair(faults.drop_writes);
  } else if (name == "bad_reads") {
    add_pair(faults.bad_reads);
  } else if (name == "crash_copy") {
    add_pair(faults.crash_copy);
  } else {
    require(name == "hang");
    add_pair(faults.hang);
  }
}

// A test with a misspelt setting must not pass on a healthy machine.
[[noreturn]] void reject(const char* variable) {
  std::fprintf(stderr, "stand-in driver: cannot parse %s=%s\n", variable, std::getenv(variable));
  std::abort();
}

size_t setting(const char* variable, size_t fallback, size_t most) try {
  const char* text = std::getenv(variable);
  return text ? number(text, most) : fallback;
} catch (CUresult) {
  reject(variable);
}

// As in the real driver, the list ends at its first invalid entry.
std::vector<int> visible_gpus() {
  std::vector<int> visible;
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES")) {
    std::istringstream items(list);
    char comma = ',';
    for (int gpu; comma == ',' && items >> gpu && gpu >= 0 && gpu < machine.gpus; items >> comma) {
      visible.push_back(gpu);
    }
  } else {
    for (int gpu = 0; gpu < machine.gpus; ++gpu) visible.push_back(gpu);
  }
  return visible;
}

}  // namespace

std::optional<Faults> parse_faults(const std::string& spec) try {
  Faults faults;
  std::istringstream items(spec);
  for (std::string item; std::getline(items >> std::ws, item, ';');) {
    if (!item.empty()) add_fault(faults, item);
  }
  return faults;
} catch (CUresult) {
  return std::nullopt;
}

Faults faults_of_environment() {
  const char* spec = std::getenv("STAND_IN_FAULTS");
  std::optional<Faults> faults = parse_faults(spec ? spec : "");
  if (!faults) reject("STAND_IN_FAULTS");
  return *faults;
}

void configure() {
  if (machine.initialised) return;
  machine.gpus = setting("STAND_IN_GPUS", 8, kMaxGpus);
  machine.memory = setting("STAND_IN_MEMORY", 1 << 30, INT64_MAX);
  machine.visible = visible_gpus();
  if (!machine.faults_replaced) machine.faults = faults_of_environment();
}

}  // namespace stand_in
