// A text file, a line at a time, and a line as cells.
#pragma once

#include <cstdio>
#include <memory>
#include <string_view>
#include <vector>

#include "hjb/base/files.hpp"

namespace hjb::logs {

/// Reads in blocks, so that memory does not grow with the file and a pipe will do. A line ends with LF, CR LF or CR.
class Lines {
 public:
  /// These throw InputError if the file cannot be read, is UTF-16, or has a line past the limit.
  explicit Lines(const Path& path);
  bool next();

  /// Without its line end or a byte-order mark. Valid until `next`.
  std::string_view line() const { return line_; }
  size_t number() const { return number_; }
  bool has_line_end() const { return has_line_end_; }
  size_t bytes_read() const { return discarded_ + begin_; }
  const std::string& name() const { return name_; }

  /// Makes `next` give the line with this number, counted from 1. Lines are kept for this until `stop_keeping`.
  void rewind(size_t number);
  void stop_keeping() { is_keeping_ = false; }

 private:
  bool refill();
  size_t find(char c) const;

  std::string name_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::string buffer_;
  size_t discarded_ = 0, begin_ = 0, next_lf_ = 0, next_cr_ = 0, number_ = 0;
  std::string_view line_;
  bool has_line_end_ = false;
  bool is_keeping_ = true;
  std::vector<size_t> kept_starts_{0};  // of each line read so far, and of the next
};

/// As a separator, any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

enum class Quoting { sound, unclosed, stray };

/// The cells lose their blanks and their outer quotes. Quotes count only around a whole cell.
Quoting split(std::string_view line, char separator, std::vector<std::string_view>& cells);

using Cells = std::vector<std::string_view>;

inline Cells cells_of(std::string_view line, char separator) {
  Cells cells;
  split(line, separator, cells);
  return cells;
}

/// The line after its comment marks (#, % or //), which is all of it if it is no comment.
std::string_view uncommented(std::string_view line);

inline bool is_comment(std::string_view line) { return uncommented(line).size() != line.size(); }

}  // namespace hjb::logs
