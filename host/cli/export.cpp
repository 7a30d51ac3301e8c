#include "hjb/output/export/export.hpp"

#include "cli/commands.hpp"
#include "hjb/policy/policy_file.hpp"

namespace hjb::cli {
namespace {

class Export : public Command {
  std::vector<Option> options() override {
    return {{"POLICY", &policy_, "The policy file", true}, {"-o,--output", &output_, "The file to write", true}};
  }

  void run() override {
    check_outputs({output_}, {policy_});
    export_policy(load_policy(policy_), output_);
  }

  std::string policy_, output_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<Export>(); }

}  // namespace hjb::cli
