#include "hjb/logs/lines.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"

namespace hjb::logs {
namespace {

constexpr size_t kBlockBytes = 1 << 17;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool is_blank(char c) { return c == ' ' || c == '\t'; }

/// The quote that closes the cell opened at `open`, or `end`. Inside a cell, a quote is doubled.
const char* closing_quote(const char* open, const char* end) {
  const char* at = std::find(open + 1, end, '"');
  while (end - at > 1 && at[1] == '"') at = std::find(at + 2, end, '"');
  return at;
}

}  // namespace

Lines::Lines(const Path& path)
    : name_(without_controls(path.string())), file_(std::fopen(path.c_str(), "rb"), std::fclose) {
  refill();
  const auto is_zero = [&](size_t at) { return buffer_[at] == '\0'; };
  if (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF") ||
      (buffer_.size() >= 4 && is_zero(0) == is_zero(2) && is_zero(1) == is_zero(3) && is_zero(0) != is_zero(1)))
    throw InputError(text("{} is UTF-16 text: save it as UTF-8", name_));
}

size_t Lines::find(char c) const { return std::min(std::string_view(buffer_).find(c, begin_), buffer_.size()); }

bool Lines::refill() {
  if (!is_keeping_) {
    buffer_.erase(0, begin_);
    discarded_ += std::exchange(begin_, 0);
  }
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kBlockBytes);
  buffer_.resize(kept + (file_ ? std::fread(&buffer_[kept], 1, kBlockBytes, file_.get()) : 0));
  if (!file_ || std::ferror(file_.get())) throw InputError(text("cannot read {}: {}", name_, std::strerror(errno)));
  next_lf_ = find('\n');
  next_cr_ = find('\r');
  return buffer_.size() > kept;
}

void Lines::rewind(size_t number) {
  number_ = number - 1;
  begin_ = kept_starts_.at(number_);
  next_lf_ = find('\n');
  next_cr_ = find('\r');
}

bool Lines::next() {
  if (next_lf_ < begin_) next_lf_ = find('\n');
  if (next_cr_ < begin_) next_cr_ = find('\r');
  const auto line_end = [&] {
    const size_t end = std::min(next_lf_, next_cr_);
    if (end - begin_ > limits::kLogLineBytes)
      throw InputError(text("{}, line {} is longer than the limit of {}: a log is text with one sample a line", name_,
                            number_ + 1, bytes_in_words(limits::kLogLineBytes)));
    return end;
  };
  // The byte after the line's end must be in view too, to tell CR from CR LF.
  while (line_end() + 1 >= buffer_.size() && refill()) continue;
  if (begin_ == buffer_.size()) return false;
  const size_t end = line_end();
  line_ = std::string_view(buffer_).substr(begin_, end - begin_);
  if (line_.starts_with(kByteOrderMark)) line_.remove_prefix(kByteOrderMark.size());
  has_line_end_ = end < buffer_.size();
  begin_ = std::min(end + (next_lf_ == end + 1 ? 2 : 1), buffer_.size());
  ++number_;
  if (is_keeping_ && number_ == kept_starts_.size()) kept_starts_.push_back(begin_);
  return true;
}

Quoting split(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  const char *at = line.data(), *const end = at + line.size();
  const bool by_blanks = separator == kBlanks;
  const auto skip_padding = [&](const char* from) {
    while (from < end && is_blank(*from) && (by_blanks || *from != separator)) ++from;
    return from;
  };
  const auto cell_end = [&](const char* from) {
    if (by_blanks) return std::find_if(from, end, is_blank);
    const void* found = from == end ? nullptr : std::memchr(from, separator, end - from);
    return found ? static_cast<const char*>(found) : end;
  };
  Quoting quoting = Quoting::sound;
  for (cells.clear();; ++at) {
    const char* first = skip_padding(at);
    if (by_blanks && first == end) return quoting;
    const char* close = first < end && *first == '"' ? closing_quote(first, end) : nullptr;
    at = cell_end(close && close < end ? close : first);
    const char* last = at;
    while (last > first && is_blank(last[-1])) --last;
    if (close && close == last - 1) {
      first = skip_padding(first + 1);
      for (last = close; last > first && is_blank(last[-1]);) --last;
    } else if (close && quoting == Quoting::sound) {
      quoting = close == end ? Quoting::unclosed : Quoting::stray;
    }
    cells.emplace_back(first, last - first);
    if (at == end) return quoting;
  }
}

std::string_view uncommented(std::string_view line) {
  const auto first = std::ranges::find_if_not(line, is_blank);
  const std::string_view rest(first, line.end());
  if (!rest.starts_with('#') && !rest.starts_with('%') && !rest.starts_with("//")) return line;
  return rest.substr(std::min(rest.find_first_not_of(rest[0]), rest.size()));
}

}  // namespace hjb::logs
