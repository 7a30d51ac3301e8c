#include "hjb/online/stream.hpp"

#include <charconv>
#include <istream>
#include <ostream>

#include "hjb/base/text.hpp"
#include "hjb/system/simulator.hpp"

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

/// How many numbers the line has, which go to the start of `numbers`. 0 if it has anything else, or too many.
size_t read_numbers(std::string_view line, std::span<double> numbers) {
  size_t count = 0;
  for (; !line.empty() && count < numbers.size(); ++count) {
    if (count > 0 && line.starts_with(',')) line = trimmed(line.substr(1));
    const std::string_view word = line.substr(0, line.find_first_of(" \t,"));
    const auto [end, error] = std::from_chars(word.begin() + word.starts_with('+'), word.end(), numbers[count]);
    if (error != std::errc() || end != word.end()) return 0;
    line = trimmed(line.substr(word.size()));
  }
  return line.empty() ? count : 0;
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

std::string complaint(const Learner& learner) {
  switch (learner.status()) {
    case StepStatus::infeasible: return "no input is feasible; sent the one in range that breaks the constraints least";
    case StepStatus::bad_state:
      return learner.actor_critic() ? "the state is not finite, or is far out of range; sent the safe input"
                                    : "no sensor has a finite reading; the estimate runs on";
    case StepStatus::laws_blew_up: return "the weights no longer give a finite input; sent the safe input";
    default: return "";
  }
}

}  // namespace

std::string expected_line(const Learner& learner) {
  const Problem& problem = learner.problem();
  std::vector<std::string> readings = problem.state_names();
  for (const Disturbance& disturbance : problem.disturbances) readings.push_back(disturbance.name);
  const Index tracked = std::ssize(problem.tracked());
  return text("{} ({}){}", counted(std::ssize(readings), "number"), join(readings),
              tracked > 0 ? ", and then perhaps " + counted(tracked, "set point") : "");
}

void serve(Learner& learner, std::istream& in, std::ostream& out, const std::function<void(const std::string&)>& warn) {
  const Problem& problem = learner.problem();
  const size_t readings = problem.states.size() + problem.disturbances.size();
  const std::vector<double> lost(readings, std::nan(""));
  const std::string malformed = text("expected {}; {}", expected_line(learner),
                                     learner.actor_critic() ? "sent the safe input" : "the estimate runs on");
  std::string buffer(kLongestLine, '\0');
  std::vector<double> numbers(readings + problem.tracked().size());
  Index lines = 0, faults = 0;
  char separator = ' ';
  while (out) {
    const std::optional<std::string_view> line = read_line(in, buffer);
    if (!line) break;
    ++lines;
    if (*line == "reset") {
      write_numbers(out, learner.restart(), separator);
      continue;
    }
    const std::span<const double> given(numbers.data(), read_numbers(*line, numbers));
    const bool is_sound = given.size() == readings || given.size() == numbers.size();
    if (is_sound) separator = line->find(',') == std::string_view::npos ? ' ' : ',';
    const std::span<const double> u =
        is_sound ? learner.step(given.first(readings), given.subspan(readings)) : learner.step(lost);
    write_numbers(out, u, separator);
    if (learner.status() == StepStatus::ok) continue;
    ++faults;
    if (faults <= kMostWarnings) warn(text("line {}: {}", lines, is_sound ? complaint(learner) : malformed));
  }
  if (faults > kMostWarnings) warn(text("{} more of the {} lines had such faults", faults - kMostWarnings, lines));
  if (!is_settled(learner.distance(), learner.noise()))
    warn(text("the plant had not settled: its last state was {:.3g} times its range from the set point",
              learner.distance()));
}

}  // namespace hjb::online
