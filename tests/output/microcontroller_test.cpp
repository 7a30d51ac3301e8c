// The float32 export on a Cortex-M4F, under QEMU.
#include "hjb/control/policy_file.hpp"
#include "hjb/export/export.hpp"
#include "output/export_support.hpp"

namespace hjb::test {
namespace {

constexpr const char* kCompiler = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os";

// The vector table holds the stack and the reset handler, which turns the FPU on before the C library starts.
constexpr const char* kBoard = R"(
#include <stdio.h>
#include "oven.h"
extern void _start(void);
static void reset(void) {
  *(volatile unsigned*)0xE000ED88 |= 0xF << 20;
  __asm volatile("dsb; isb");
  _start();
}
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset};

static const float rows[][5] = {
#include "rows.h"
};
int main(void) {
  static oven_memory memory;
  for (unsigned k = 0; k < sizeof rows / sizeof rows[0]; ++k) {
    float u = rows[k][4];
    oven_step(&memory, rows[k], rows[k] + 3, &u);
    printf("%.9g\n", (double)u);
  }
  return 0;
}
)";

constexpr const char* kStepAlone = R"(
#include "oven.h"
oven_memory memory;
void step(const float* y, const float* setpoints, float* u) { oven_step(&memory, y, setpoints, u); }
)";

TEST(Microcontroller, FollowsTheLibraryAndFitsInSixteenKilobytes) {
  const Scratch folder;
  if (folder.shell("command -v arm-none-eabi-gcc && command -v qemu-system-arm").status != 0)
    GTEST_SKIP() << "this needs gcc-arm-none-eabi and qemu-system-arm";
  const Policy policy = load_policy(source_file("tests/core/policy_format_2.json"));
  EXPECT_LT(export_policy(policy, folder / "oven.h", {.float32 = true}).memory_bytes, 2000);

  const Rows rows = heater_rows(policy);
  std::string table;
  for (const Row& row : rows)
    for (const double value : row) table += std::isnan(value) ? "NAN," : text("{},", value);
  folder.write("rows.h", table);
  folder.write("board.c", kBoard);
  const Outcome outcome = folder.shell(
      text("{} --specs=rdimon.specs -Wl,--section-start=.vectors=0 board.c -lm -o board.elf && timeout 60 "
           "qemu-system-arm -M mps2-an386 -display none -monitor none -serial none -semihosting -kernel board.elf",
           kCompiler));
  const Rows results = parse_rows(outcome.out);
  ASSERT_EQ(results.size(), rows.size()) << outcome.err;
  RunningController controller(policy);
  for (size_t k = 0; const std::span<const double> row : rows)
    EXPECT_NEAR(results[k++][0], controller.step(row.first(3), row.subspan(3, 1), row.last(1))[0], 0.05);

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
