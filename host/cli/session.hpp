// What a command has of the outside: the terminal, and the other ranks under mpirun.
#pragma once

#include "cli/command.hpp"
#include "hjb/backend/choose.hpp"
#include "hjb/backend/team.hpp"
#include "hjb/base/progress.hpp"

namespace hjb::cli {

/// The options that say where to compute.
std::vector<Option> hardware_options(Hardware& hardware);

/// Lines on standard error, and a bar under them while a step is slow and standard error is a terminal.
Progress terminal_progress(bool quiet);

/// Runs `work` with this process's team, which is null in a plain run. One rank's failure ends the whole job with its
/// message. Returns true on the one rank that should then write the results.
bool run_on_team(const std::function<void(Team*)>& work);

/// Prints the cause of the exception being handled, and returns the exit status for it.
int report_failure();

/// A count given on the command line as 1e6 or 1000000. Throws InputError naming `option`.
Index whole_count(double value, const std::string& option);

}  // namespace hjb::cli
