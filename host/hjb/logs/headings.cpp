#include "hjb/logs/headings.hpp"

#include <algorithm>

#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

std::string fold(std::string_view heading) {
  heading.remove_prefix(std::min(heading.find_first_not_of("#%' "), heading.size()));
  return lower_case(strip(heading, "' "));
}

/// Where the bracket of a unit opens, or npos. Digits in brackets straight after a name are an index.
size_t unit_bracket(std::string_view heading) {
  if (!heading.ends_with(']') && !heading.ends_with(')')) return std::string_view::npos;
  for (size_t open = heading.find_first_of("[("); open != std::string_view::npos;
       open = heading.find_first_of("[(", open + 1)) {
    const size_t close = heading.find_first_not_of("0123456789,", open + 1);
    const bool is_index = open > 0 && heading[open - 1] != ' ' && (heading[close] == ']' || heading[close] == ')');
    if (!is_index) return open;
  }
  return std::string_view::npos;
}

}  // namespace

Heading::Heading(std::string_view heading, std::string_view other_name)
    : text(heading), name(heading), folded(fold(heading)) {
  if (const size_t open = unit_bracket(heading); open != std::string_view::npos) {
    unit = strip(heading.substr(open), "[()] ");
    name = strip(heading.substr(0, open), " ");
  }
  bare = fold(name);
  alias = other_name.empty() ? bare.substr(0, bare.ends_with(']') ? bare.find('[') : 0) : fold(other_name);
  const size_t tail = bare.find_last_of("_ /");
  const std::string stem = bare.substr(0, tail);
  if ((stem == "t" || stem == "time" || stem == "timestamp") && !time_unit_named(bare.substr(tail + 1)).empty())
    bare = stem;
}

Heading numbered_heading(size_t position) { return Heading(text("column{}", position + 1)); }

std::vector<int> best_fits(const Headings& headings, const std::vector<std::string>& names, const Request& request) {
  const auto is_anothers = [&](const std::string& heading) {
    if (std::ranges::count(request.signals, heading, &Wanted::heading) > 0) return true;
    return request.has_clock() && heading == (request.format.time.empty() ? "t" : request.format.time);
  };
  for (const auto form : {&Heading::text, &Heading::folded, &Heading::bare, &Heading::alias}) {
    std::vector<int> fits;
    for (const std::string& name : names) {
      const std::string key = form == &Heading::text ? name : fold(name);
      for (int k = 0; k < std::ssize(headings) && !key.empty(); ++k)
        if (headings[k].*form == key && (headings[k].text == name || !is_anothers(headings[k].text))) fits.push_back(k);
    }
    if (!fits.empty()) return fits;
  }
  return {};
}

std::vector<int> best_fits(const Headings& headings, const Wanted& signal, const Request& request) {
  std::vector<int> fits = best_fits(headings, std::vector{signal.heading}, request);
  const size_t colon = signal.heading.find(':');
  if (!fits.empty() || colon == std::string::npos || !request.file.ends_with(signal.heading.substr(0, colon)))
    return fits;
  return best_fits(headings, std::vector{signal.heading.substr(colon + 1)}, request);
}

std::string absence(const std::vector<std::string>& headings, const std::string& wanted) {
  std::vector<std::string> known;
  for (const std::string& heading : headings)
    if (!heading.empty()) known.push_back(printable(heading));
  if (!wanted.empty()) return text("there is no column '{}'; {}", wanted, suggestion(wanted, known));
  return text("no column is named t or time: under [log], name the time column with `time`, or give the `period`; {}",
              suggestion("time", known));
}

std::vector<std::string> texts_of(const Headings& headings) {
  std::vector<std::string> texts(headings.size());
  std::ranges::transform(headings, texts.begin(), &Heading::text);
  return texts;
}

std::string lower_case(std::string_view words) {
  std::string lower(words);
  for (char& c : lower)
    if (is_upper(c)) c += 'a' - 'A';
  return lower;
}

std::string_view strip(std::string_view words, std::string_view marks) {
  words.remove_prefix(std::min(words.find_first_not_of(marks), words.size()));
  return words.substr(0, words.find_last_not_of(marks) + 1);
}

std::vector<std::string> words_of(std::string_view heading) {
  std::vector<std::string> words;
  char previous = ' ';
  for (const char c : heading) {
    if (is_digit(c) || is_upper(c) || is_lower(c)) {
      const bool continues =
          is_digit(c) ? is_digit(previous) : is_upper(previous) || (is_lower(previous) && is_lower(c));
      if (!continues) words.emplace_back();
      words.back() += lower_case({&c, 1});
    }
    previous = c;
  }
  return words;
}

std::string printable(std::string_view bytes) {
  constexpr size_t kLongest = 60;
  return without_controls(bytes.substr(0, kLongest)) + (bytes.size() > kLongest ? "..." : "");
}

}  // namespace hjb::logs
