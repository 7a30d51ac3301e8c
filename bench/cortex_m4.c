// Runs a float32 controller.h on QEMU's Cortex-M4F board, and prints each step's instructions and then its inputs.
// rows.h lists each step's readings, set points and applied inputs, as numbers between commas.
//
//   arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -Os --specs=rdimon.specs
//       -Wl,--section-start=.vectors=0 -I. bench/cortex_m4.c -lm -o board.elf
//   qemu-system-arm -M mps2-an386 -nographic -semihosting -icount shift=7 -kernel board.elf
//
// With that -icount, each instruction takes 128 ns of the board's time, and its SysTick counts down every 40 ns. The
// first line is the count for 1000 instructions that do nothing, which checks this.
#include <stdio.h>

#include "controller.h"

enum { NS_AN_INSTRUCTION = 128, NS_A_TICK = 40, TICK_MASK = 0xFFFFFF };
enum { WIDTH = controller_readings + controller_setpoints + controller_inputs };

static volatile unsigned* const systick = (unsigned*)0xE000E010;  // control, reload value, present value
static volatile unsigned* const coprocessor_access = (unsigned*)0xE000ED88;

static const float rows[] = {
#include "rows.h"
};

extern void _start(void);

static void reset(void) {
  *coprocessor_access |= 0xF << 20;  // the FPU must be on before the C library starts
  __asm volatile("dsb; isb");
  _start();
}

// The first stack pointer, and where to start.
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset};

static const float* row;
static float u[controller_inputs];

static void step(void) {
  static controller_memory memory;
  controller_step(&memory, row, row + controller_readings, u);
}

static void nothing(void) { __asm volatile(""); }
static void thousand(void) { __asm volatile(".rept 1000; nop; .endr"); }

__attribute__((noipa)) static unsigned instructions_around(void (*work)(void)) {
  const unsigned before = systick[2];
  work();
  const unsigned ticks = (before - systick[2]) & TICK_MASK;
  return (ticks * NS_A_TICK + NS_AN_INSTRUCTION / 2) / NS_AN_INSTRUCTION;
}

int main(void) {
  systick[1] = TICK_MASK;
  systick[0] = 5;                 // on, from the processor's clock
  instructions_around(thousand);  // by now the count has started
  const unsigned overhead = instructions_around(nothing);
  printf("%u\n", instructions_around(thousand) - overhead);
  for (row = rows; row < rows + sizeof rows / sizeof rows[0]; row += WIDTH) {
    for (int j = 0; j < controller_inputs; ++j) u[j] = row[WIDTH - controller_inputs + j];
    printf("%u", instructions_around(step) - overhead);
    for (int j = 0; j < controller_inputs; ++j) printf(" %.9g", (double)u[j]);
    printf("\n");
  }
  return 0;
}
