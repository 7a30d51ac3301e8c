#include "hjb/online/stream.hpp"

#include <charconv>
#include <istream>
#include <ostream>

#include "hjb/base/text.hpp"

namespace hjb::online {
namespace {

constexpr size_t kLongestLine = 1 << 14;
constexpr Index kMostWarnings = 100;  // more could fill a pipe that nobody reads, and so stall the loop
constexpr std::string_view kBlanks = " \t\r";

std::string_view trimmed(std::string_view line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kBlanks)));
  return line.substr(0, line.find_last_not_of(kBlanks) + 1);
}

/// Empty at the end of the input. A line that is too long comes back empty of text.
std::optional<std::string_view> read_line(std::istream& in, std::string& buffer) {
  if (in.getline(buffer.data(), std::ssize(buffer)))
    return trimmed({buffer.data(), static_cast<size_t>(in.gcount() - !in.eof())});
  if (in.eof() || in.bad()) return {};
  in.clear();
  in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  return "";
}

/// False unless the line is exactly one number for each entry of `x`.
bool read_numbers(std::string_view line, std::span<double> x) {
  for (double& number : x) {
    if (&number != x.data() && line.starts_with(',')) line = trimmed(line.substr(1));
    const std::string_view word = line.substr(0, line.find_first_of(" \t,"));
    const auto [end, error] = std::from_chars(word.begin() + word.starts_with('+'), word.end(), number);
    if (error != std::errc() || end != word.end()) return false;
    line = trimmed(line.substr(word.size()));
  }
  return line.empty();
}

void write_numbers(std::ostream& out, std::span<const double> u, char separator) {
  std::array<char, 32> digits;
  for (const double& number : u) {
    char* end = std::to_chars(digits.begin(), digits.end() - 1, number).ptr;
    *end++ = &number == &u.back() ? '\n' : separator;
    out.write(digits.data(), end - digits.data());
  }
  out.flush();
}

const char* complaint(StepStatus status) {
  switch (status) {
    case StepStatus::infeasible: return "no input is feasible; sent the one in range that breaks the constraints least";
    case StepStatus::bad_state: return "the state is not finite, or is far out of range; sent the safe input";
    case StepStatus::laws_blew_up: return "the weights no longer give a finite input; sent the safe input";
    default: return nullptr;
  }
}

}  // namespace

void serve(Learner& learner, std::istream& in, std::ostream& out, const std::function<void(const std::string&)>& warn) {
  const Problem& problem = learner.task().problem;
  const std::string malformed =
      text("expected {} numbers ({}); sent the safe input", problem.state_count(), join(problem.state_names()));
  std::string buffer(kLongestLine, '\0');
  std::vector<double> x(problem.states.size());
  Index lines = 0, faults = 0;
  char separator = ' ';
  while (out) {
    const std::optional<std::string_view> line = read_line(in, buffer);
    if (!line) break;
    ++lines;
    const bool is_state = read_numbers(*line, x);
    if (is_state) separator = line->find(',') == std::string_view::npos ? ' ' : ',';
    write_numbers(out, is_state ? learner.step(x) : learner.restart(), separator);
    const char* fault = is_state ? complaint(learner.status()) : *line == "reset" ? nullptr : malformed.c_str();
    if (fault && ++faults <= kMostWarnings) warn(text("line {}: {}", lines, fault));
  }
  if (faults > kMostWarnings) warn(text("{} more of the {} lines had such faults", faults - kMostWarnings, lines));
  if (learner.distance() > kSettled + 5 * learner.model().noise())
    warn(text("the plant had not settled: its last state was {:.3g} times its range from the set point",
              learner.distance()));
}

}  // namespace hjb::online
