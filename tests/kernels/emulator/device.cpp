#include "device.hpp"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <new>

namespace hjb::emulator {
namespace {

constexpr std::align_val_t kAlignment{256};

struct Range {
  std::uintptr_t first = 0, end = 0;
};

std::map<std::uintptr_t, Range, std::greater<>> allocations;  // by first address
Range last_found;

}  // namespace

std::string setting(const char* variable) {
  const char* const value = std::getenv(variable);
  return value ? value : "";
}

void trace(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const std::string file = setting("HJB_EMULATED_TRACE"); !file.empty())
    std::ofstream(file, std::ios::app) << line << '\n';
}

void* allocate(size_t bytes) {
  void* const memory = std::memset(operator new(bytes, kAlignment), 0xFF, bytes);
  const auto first = reinterpret_cast<std::uintptr_t>(memory);
  allocations[first] = {first, first + bytes};
  return memory;
}

void release(void* memory) {
  REQUIRE(allocations.erase(reinterpret_cast<std::uintptr_t>(memory)) == 1);
  last_found = {};
  operator delete(memory, kAlignment);
}

bool is_on_device(const void* first, size_t bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  if (address < last_found.first || address >= last_found.end) {
    const auto below = allocations.lower_bound(address);
    if (below == allocations.end()) return false;
    last_found = below->second;
  }
  return address + bytes <= last_found.end;
}

}  // namespace hjb::emulator
