#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "hjb/backend/choose.hpp"
#include "hjb/backend/cpu.hpp"
#include "hjb/backend/plugin.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/json.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/version.hpp"

namespace hjb::cli {
namespace {

class Info : public Command {
  std::vector<Option> options() override { return {{"--json", &json_, "Print it as JSON"}}; }

  void run() override {
    Json json{{"version", kVersion}, {"simd", simd_levels().front()}};
    std::string lines = text("hjb   {}\n", kVersion);
    const auto report = [&](const char* part, auto describe) {
      try {
        json[part] = {{"available", true}, {"description", describe()}};
      } catch (const MachineError& error) {
        json[part] = {{"available", false}, {"description", text("unavailable: {}", error.what())}};
      }
      lines += text("{:<6}{}\n", part, json[part]["description"].get<std::string>());
    };
    for (const char* name : {"cpu", "cuda"})
      report(name, [&] {
        const auto backend = choose_backend({name});
        return text("{}, {} free", backend->description(), bytes_in_words(backend->free_bytes()));
      });
    report("mpi", [] {
      open_plugin("mpi", "hjb_join_team");
      return "start hjb with mpirun to share a job among ranks";
    });
    std::cout << (json_ ? json_text(json) : lines);
  }

  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> info_command() { return std::make_unique<Info>(); }

}  // namespace hjb::cli
