// hjb init: prints a problem file drafted from logs.
#include <cmath>
#include <iostream>
#include <ranges>

#include "cli/commands.hpp"
#include "hjb/base/error.hpp"
#include "hjb/logs/draft.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::cli {
namespace {

class Init : public Command {
  std::vector<Option> options() override {
    const auto units = std::views::keys(kSecondsPerUnit);
    return {{"LOG", &logs_, "Logs of the plant: delimited text, .npy or .mat", true},
            {"--inputs", &draft_.inputs, "The columns that are inputs"},
            {"--disturbances", &draft_.disturbances, "The columns that act on the plant but are not controlled"},
            {"--states", &draft_.states, "The columns that are states (default: all others that vary)"},
            {"--rates", &draft_.rates, "States whose rates were not logged: each gains a derived rate"},
            {"--time", &draft_.time, "The time column (default: found by its name or values)"},
            {"--time-unit", &draft_.time_unit, "The unit of the time column", false, {units.begin(), units.end()}},
            {"--date-order",
             &draft_.date_order,
             "The order of day, month and year",
             false,
             {logs::kDateOrders.begin(), logs::kDateOrders.end()}},
            {"--period", &draft_.period, "Seconds between rows, for logs without time stamps"}};
  }

  void run() override {
    if (draft_.period < 0 || !std::isfinite(draft_.period)) throw InputError("--period must be a positive number");
    if (draft_.period > 0 && !draft_.time.empty()) throw InputError("give --time or --period, not both");
    std::cout << draft_problem({logs_.begin(), logs_.end()}, draft_);
  }

  std::vector<std::string> logs_;
  DraftOptions draft_;
};

}  // namespace

std::unique_ptr<Command> init_command() { return std::make_unique<Init>(); }

}  // namespace hjb::cli
