// Times one step of an exported controller whose readings lie about 0. With controller.h in the current folder:
//
//   cc -O2 -I. bench/export_call.c -lm -o export_call && ./export_call
//
// Add -DREAL=float for a header written with --float32. The step has no loops, so the values hardly matter.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "controller.h"

#ifndef REAL
#define REAL double
#endif

enum { POINTS = 4096, CALLS = 100000, REPEATS = 20 };

int main(void) {
  static REAL points[POINTS][controller_readings];
  for (int k = 0; k < POINTS; ++k)
    for (int i = 0; i < controller_readings; ++i) points[k][i] = ((REAL)rand() / (REAL)RAND_MAX - (REAL)0.5) / 100;

  // Each step reads the memory and the inputs that the last one left, so steps cannot overlap or be left out.
  static controller_memory memory;
  const REAL setpoints[controller_setpoints + 1] = {0};
  REAL u[controller_inputs] = {0};
  double best = HUGE_VAL;
  for (int repeat = 0; repeat < REPEATS; ++repeat) {
    const clock_t start = clock();
    for (int call = 0; call < CALLS; ++call) {
      REAL y[controller_readings];
      for (int i = 0; i < controller_readings; ++i) y[i] = points[call % POINTS][i] + (REAL)1e-6 * u[0];
      controller_step(&memory, y, setpoints, u);
    }
    best = fmin(best, (double)(clock() - start) / CLOCKS_PER_SEC);
  }
  printf("%.1f ns a step\n", 1e9 * best / CALLS);
  return isfinite(u[0]) ? 0 : 1;
}
