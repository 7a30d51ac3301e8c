#include <iostream>

#include "hjb/base/text.hpp"
#include "hjb/export/export.hpp"

#include "cli/commands.hpp"
#include "hjb/control/policy_file.hpp"

namespace hjb::cli {
namespace {

class Export : public Command {
  std::vector<Option> options() override {
    return {{"POLICY", &policy_, "The policy file", true},
            {"-o,--output", &output_, "The file to write: .h is C99, .py is Python and .m is MATLAB", true},
            {"--name", &options_.name, "The function's name; by default the file's"},
            {"--float32", &options_.float32, "Write C in single precision"},
            {"--keep-rejected", &options_.keep_rejected, "Export a policy that failed its checks, and mark the file"}};
  }

  void run() override {
    check_outputs({output_}, {policy_});
    const ExportSize size = export_policy(load_policy(policy_), output_, options_);
    std::cout << text("wrote {:?}: {} bytes of memory, and {} operations a step\n", output_, size.memory_bytes,
                      size.operations);
  }

  std::string policy_, output_;
  ExportOptions options_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace hjb::cli
