// The subcommands, a file each.
#pragma once

#include <memory>

#include "cli/command.hpp"

namespace hjb::cli {

std::unique_ptr<Command> solve_command();
std::unique_ptr<Command> fit_command();
std::unique_ptr<Command> init_command();
std::unique_ptr<Command> record_command();
std::unique_ptr<Command> simulate_command();
std::unique_ptr<Command> check_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> online_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> info_command();

}  // namespace hjb::cli
