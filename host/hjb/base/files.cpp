#include "hjb/base/files.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <random>

#include "hjb/base/error.hpp"
#include "hjb/base/file_kind.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

namespace fs = std::filesystem;
using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

std::atomic<const char*> pending_write = nullptr;

MachineError cannot_write(const Path& path, int error) {
  return MachineError(text("cannot write {}: {}", path.string(), std::strerror(error)));
}

bool put(const File& file, std::string_view content) {
  return file && std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
         std::fflush(file.get()) == 0;
}

/// The file that `path` names, through any links.
Path resolved(const Path& path) {
  std::error_code error;
  const Path target = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : target;
}

/// A device or a pipe is written into, never replaced.
bool is_stream(const Path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

/// The start of the file that an output would replace; empty if there is none.
std::string earlier_content(const Path& path) {
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  std::string content(error ? 0 : std::min(size, kFileKindBytes), '\0');
  std::ifstream(path, std::ios::binary).read(content.data(), std::ssize(content));
  return content;
}

InputError would_replace(const Path& path, std::string_view earlier) {
  return InputError(
      text("writing {} would overwrite {}: choose another name, or remove it first", path.string(), earlier));
}

void require_same_kind(const Path& path, std::string_view content) {
  const std::string earlier = earlier_content(path);
  if (earlier.empty()) return;
  const FileKind kind = kind_of(content);
  if (kind == FileKind::foreign) return;  // not an output, but such a thing as an entry of a cache
  if (const FileKind earlier_kind = kind_of(earlier); earlier_kind != kind)
    throw would_replace(path, text("{} with {}", in_words(earlier_kind), in_words(kind)));
  if (kind == FileKind::table && has_fewer_columns(content, earlier))
    throw would_replace(path, "a log that has more columns");
}

}  // namespace

std::string read_file(const Path& path, size_t most_bytes) {
  const File file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string content;
  std::array<char, 1 << 16> block;
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    content.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (content.size() > most_bytes)
      throw InputError(text("{} is larger than the limit of {}", path.string(), bytes_in_words(most_bytes)));
  }
  if (!file || std::ferror(file.get()))
    throw InputError(text("cannot read {}: {}", path.string(), std::strerror(errno)));
  return content;
}

void write_file(const Path& path, std::string_view content) {
  if (is_stream(path)) {
    if (!put(File(std::fopen(path.c_str(), "wb"), std::fclose), content)) throw cannot_write(path, errno);
    return;
  }
  require_same_kind(path, content);
  const Path target = resolved(path), temporary = target.parent_path() / text(".hjb-{:08x}", std::random_device()());
  const File file(std::fopen(temporary.c_str(), "wbx"), std::fclose);
  if (!file) throw cannot_write(path, errno);
  pending_write = temporary.c_str();
  std::error_code ignored;
  if (fs::exists(target, ignored)) fs::permissions(temporary, fs::status(target, ignored).permissions(), ignored);
  const bool written =
      put(file, content) && fsync(fileno(file.get())) == 0 && std::rename(temporary.c_str(), target.c_str()) == 0;
  const int error = errno;
  pending_write = nullptr;
  if (written) return;
  fs::remove(temporary, ignored);
  throw cannot_write(path, error);
}

void abandon_write() {
  if (const char* temporary = pending_write) unlink(temporary);
}

void check_outputs(const std::vector<Path>& outputs, const std::vector<Path>& inputs) {
  std::vector<Path> taken = inputs;
  for (const Path& output : outputs) {
    if (output.empty() || is_stream(output)) continue;
    const Path target = resolved(output);
    std::error_code ignored;
    for (const Path& other : taken)
      if (!other.empty() && (target == resolved(other) || fs::equivalent(target, other, ignored)))
        throw InputError(text("writing {} would overwrite {}, which this command also uses: choose another name",
                              output.string(), other.string()));
    if (fs::is_directory(target, ignored)) throw InputError(text("{} is a folder: name a file", output.string()));
    if (!fs::is_directory(target.parent_path(), ignored))
      throw InputError(text("cannot write {}: its folder does not exist", output.string()));
    if (access(target.parent_path().c_str(), W_OK) != 0) throw cannot_write(output, errno);
    if (const std::string earlier = earlier_content(target); !earlier.empty() && kind_of(earlier) == FileKind::foreign)
      throw would_replace(output, in_words(FileKind::foreign));
    taken.push_back(output);
  }
}

}  // namespace hjb
