// The float32 export on a Cortex-M4F, under QEMU.
#include "hjb/control/policy_file.hpp"
#include "hjb/export/export.hpp"
#include "output/export_support.hpp"

namespace hjb::test {
namespace {

constexpr const char* kCompiler = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os";

constexpr const char* kStepAlone = R"(
#include "controller.h"
controller_memory memory;
void step(const float* y, const float* setpoints, float* u) { controller_step(&memory, y, setpoints, u); }
)";

TEST(Microcontroller, FollowsTheLibraryAndFitsInSixteenKilobytes) {
  const Scratch folder;
  if (folder.shell("command -v arm-none-eabi-gcc && command -v qemu-system-arm").status != 0)
    GTEST_SKIP() << "this needs gcc-arm-none-eabi and qemu-system-arm";
  const Policy policy = load_policy(source_file("tests/core/policy_format_2.json"));
  EXPECT_LT(export_policy(policy, folder / "controller.h", {.float32 = true}).memory_bytes, 2000);

  const Rows rows = heater_rows(policy);
  std::string table;
  for (const Row& row : rows)
    for (const double value : row) table += std::isnan(value) ? "NAN," : text("{},", value);
  folder.write("rows.h", table);
  const Outcome outcome = folder.shell(
      text("{} --specs=rdimon.specs -Wl,--section-start=.vectors=0 -I. {} -lm -o board.elf && timeout 60 "
           "qemu-system-arm -M mps2-an386 -nographic -semihosting -icount shift=7 -kernel board.elf </dev/null",
           kCompiler, source_file("bench/cortex_m4.c").string()));
  const Rows results = parse_rows(outcome.out);
  ASSERT_EQ(results.size(), 1 + rows.size()) << outcome.err;
  EXPECT_EQ(results[0][0], 1000);  // the count of so many instructions that do nothing
  RunningController controller(policy);
  for (size_t k = 1; const std::span<const double> row : rows) {
    const Row& result = results[k++];
    EXPECT_LT(result[0], 5000);  // instructions
    EXPECT_NEAR(result[1], controller.step(row.first(3), row.subspan(3, 1), row.last(1))[0], 0.05);
  }

  folder.write("step.c", kStepAlone);
  const Rows sizes = parse_rows(
      folder
          .shell(
              text("{} -nostartfiles -Wl,-e,step,--gc-sections step.c -lm -o step.elf && arm-none-eabi-size step.elf",
                   kCompiler))
          .out);
  ASSERT_EQ(sizes.size(), 2);
  EXPECT_LT(sizes[1][0] + sizes[1][1], 16'000);
}

}  // namespace
}  // namespace hjb::test
