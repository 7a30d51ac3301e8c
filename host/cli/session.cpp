#include "cli/session.hpp"

#include <unistd.h>

#include <cmath>
#include <iostream>
#include <thread>

#include "hjb/base/error.hpp"
#include "hjb/base/stopwatch.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"

namespace hjb::cli {
namespace {

const char* clear_line() { return isatty(STDERR_FILENO) ? "\r\33[K" : ""; }

/// The bar of the step in progress.
class Bar {
 public:
  void show(double fraction) {
    constexpr int kWidth = 40;
    if (fraction >= 1) return clear();
    if (fraction <= 0 || since_start_.seconds() < 0.3 || !isatty(STDERR_FILENO)) return;
    std::cerr << text("\r[{:<{}}] {:3.0f}%, {:.0f} s left\33[K",
                      std::string(static_cast<size_t>(kWidth * fraction), '#'), kWidth, 100 * fraction,
                      since_start_.seconds() * (1 - fraction) / fraction);
    shown_ = true;
  }

  void clear() {
    if (shown_) std::cerr << clear_line();
    *this = Bar();
  }

 private:
  Stopwatch since_start_;
  bool shown_ = false;
};

int print_failure(const char* message, int status) {
  std::cerr << text("{}hjb: {}\n", clear_line(), without_controls(message, "\n"));
  return status;
}

}  // namespace

std::vector<Option> hardware_options(Hardware& hardware) {
  return {{"--backend", &hardware.backend, "Where to compute", false, kBackendNames},
          {"--threads", &hardware.threads, "CPU threads; by default one a core"}};
}

Progress terminal_progress(bool quiet) {
  if (quiet) return {};
  const auto bar = std::make_shared<Bar>();
  return {[bar](const std::string& line) {
            bar->clear();
            std::cerr << line + '\n';
          },
          [bar](double fraction) { bar->show(fraction); }};
}

bool run_on_team(const std::function<void(Team*)>& work) {
  const std::unique_ptr<Team> team = join_team();
  if (!team) {
    work(nullptr);
    return true;
  }
  try {
    work(team.get());
  } catch (const std::exception&) {
    // Most failures strike every rank alike. The pause lets the first rank alone say so.
    if (team->rank > 0) std::this_thread::sleep_for(std::chrono::seconds(1));
    team->abort(report_failure());
  }
  team->finish();
  return team->rank == 0;
}

int report_failure() {
  try {
    throw;
  } catch (const Error& error) {
    return print_failure(error.what(), error.exit_status());
  } catch (const std::bad_alloc&) {
    return print_failure("out of memory", 1);
  } catch (const std::exception& error) {
    return print_failure(error.what(), 1);
  }
}

Index whole_count(double value, const std::string& option) {
  if (!(value >= 1 && value <= 1e13) || value != std::floor(value))
    throw InputError(text("{} must be a whole number from 1 to 1e13, not {}", option, value));
  return static_cast<Index>(value);
}

}  // namespace hjb::cli
