// Times one call of an exported controller whose states lie about 0. With controller.h in the current folder:
//
//   cc -O2 -I. bench/export_call.c -lm -o export_call && ./export_call
//
// Add -DREAL=float for a header written with --float32.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "controller.h"

#ifndef REAL
#define REAL double
#endif

enum { POINTS = 4096, CALLS = 200000, REPEATS = 50 };

int main(void) {
  static REAL points[POINTS][controller_states];
  for (int k = 0; k < POINTS; ++k)
    for (int i = 0; i < controller_states; ++i) points[k][i] = (REAL)rand() / (REAL)RAND_MAX - (REAL)0.5;

  REAL x[controller_states], u[controller_inputs], last = 0;
  double best = HUGE_VAL;
  for (int repeat = 0; repeat < REPEATS; ++repeat) {
    const clock_t start = clock();
    for (int call = 0; call < CALLS; ++call) {
      // Each state depends on the last inputs, so that calls cannot overlap or be left out.
      for (int i = 0; i < controller_states; ++i) x[i] = points[call % POINTS][i] + (REAL)1e-6 * last;
      controller(x, u);
      last = u[0];
      for (int j = 1; j < controller_inputs; ++j) last += u[j];
    }
    best = fmin(best, (double)(clock() - start) / CLOCKS_PER_SEC);
  }
  printf("%.1f ns a call\n", 1e9 * best / CALLS);
  return isfinite(last) ? 0 : 1;
}
