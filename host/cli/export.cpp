#include "cli/commands.hpp"
#include "hjb/base/error.hpp"

namespace hjb::cli {
namespace {

class Unwritten : public Command {
  std::vector<Option> options() override { return {}; }
  void run() override { throw InputError("export is not written yet"); }
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Unwritten>(); }

}  // namespace hjb::cli
