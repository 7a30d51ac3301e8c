#include "cache.hpp"

#include <cstdlib>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb::gpu {
namespace {

constexpr size_t kLargestEntry = 256'000'000;

/// What comes before the value in an entry's file.
std::string heading(const std::string& key, std::string_view value) {
  return text("{} {:016x}\n{}", digest(value), key.size(), key);
}

}  // namespace

std::string digest(std::string_view bytes) { return text("{:016x}", std::hash<std::string_view>()(bytes)); }

Path default_cache_folder() {
  for (const auto& [variable, below] :
       {std::pair("HJB_CACHE_DIR", ""), {"XDG_CACHE_HOME", "hjb"}, {"HOME", ".cache/hjb"}})
    if (const char* folder = std::getenv(variable); folder != nullptr && *folder != '\0') return Path(folder) / below;
  return {};
}

Path Cache::file_of(const std::string& key) const { return folder_ / (digest(key) + ".kernel"); }

std::optional<std::string> Cache::find(const std::string& key) const {
  if (folder_.empty()) return {};
  try {
    const std::string entry = read_file(file_of(key), kLargestEntry);
    std::string value = entry.substr(std::min(heading(key, "").size(), entry.size()));
    if (!entry.starts_with(heading(key, value))) return {};
    return value;
  } catch (const Error&) {
    return {};
  }
}

bool Cache::keep(const std::string& key, const std::string& value) const {
  if (folder_.empty()) return false;
  try {
    std::error_code ignored;
    std::filesystem::create_directories(folder_, ignored);
    write_file(file_of(key), heading(key, value) + value);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace hjb::gpu
