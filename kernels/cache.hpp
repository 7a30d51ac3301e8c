// Compiled kernels on disk. The cache only saves time: whatever is wrong with it, it answers rightly or not at all.
#pragma once

#include <optional>
#include <string>

#include "hjb/base/files.hpp"

namespace hjb::gpu {

/// $HJB_CACHE_DIR, else $XDG_CACHE_HOME/hjb, else ~/.cache/hjb. Empty if none of these is set.
Path default_cache_folder();

/// A short hash, in hexadecimal.
std::string digest(std::string_view bytes);

/// A file an entry, named by a hash of its key: a checksum, the whole key, then the value. Files are replaced in one
/// step, so any number of processes may share a folder.
class Cache {
 public:
  /// An empty `folder` keeps nothing.
  explicit Cache(Path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(const std::string& key) const;
  /// Returns whether it could.
  bool keep(const std::string& key, const std::string& value) const;

 private:
  Path file_of(const std::string& key) const;

  Path folder_;
};

}  // namespace hjb::gpu
