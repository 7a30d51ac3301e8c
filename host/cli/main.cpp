// The program: parses the command line, runs one subcommand, and turns its failure into an exit status.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/session.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/files.hpp"
#include "hjb/base/version.hpp"

namespace hjb::cli {
namespace {

struct Entry {
  const char* name;
  std::unique_ptr<Command> (*make)();
  const char* help;
};

constexpr Entry kCommands[] = {
    {"solve", solve_command, "Learn a controller from logs, or from the declared dynamics"},
    {"fit", fit_command, "Find a model from logs, and show how well it predicts"},
    {"init", init_command, "Draft a problem file from the columns of logs"},
    {"record", record_command, "Simulate a probing experiment on the declared dynamics"},
    {"simulate", simulate_command, "Run a policy in closed loop"},
    {"check", check_command, "Give the verdict on a policy from other logs"},
    {"export", export_command, "Write a policy as C, Python or MATLAB"},
    {"online", online_command, "Run the online learner"},
    {"bench", bench_command, "Time the back ends"},
    {"info", info_command, "Show the version and the back ends"},
};

void add_option(CLI::App& app, const Option& option) {
  const auto add = [&]<class T>(T* target) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(option.names, *target, option.help);
    } else {
      CLI::Option* added = app.add_option(option.names, *target, option.help);
      if (CLI::detail::is_mutable_container<T>::value && added->nonpositional())
        added->delimiter(',')->allow_extra_args(false);
      return added;
    }
  };
  CLI::Option* added = std::visit(add, option.target)->required(option.required);
  if (!option.choices.empty()) added->check(CLI::IsMember(option.choices));
}

int run(int argc, char** argv) {
  CLI::App app("Near-optimal feedback controllers from logs, within the actuators' limits.", "hjb");
  app.set_version_flag("--version", kVersion);
  app.require_subcommand(1);
  std::vector<std::unique_ptr<Command>> commands;
  for (const Entry& entry : kCommands) {
    Command& command = *commands.emplace_back(entry.make());
    CLI::App& subcommand = *app.add_subcommand(entry.name, entry.help);
    for (const Option& option : command.options()) add_option(subcommand, option);
    subcommand.callback([&command] { command.run(); });
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (!std::cout.flush()) throw MachineError("cannot write to standard output");
  return 0;
}

void stop(int signal) {
  abandon_write();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace
}  // namespace hjb::cli

int main(int argc, char** argv) {
  using namespace hjb::cli;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, stop);
  std::signal(SIGXFSZ, SIG_IGN);  // a file-size limit then fails like a full disk
  try {
    return run(argc, argv);
  } catch (const std::exception&) {
    return report_failure();
  }
}
