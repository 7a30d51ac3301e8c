/* A true plant with every state measured. With -DRECORD it prints a training log, and with -DSIMULATE the cost of
   controller.h from each initial state on the command line. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "plant.h"
#include "random.h"

static const double TURN = 6.283185307179586;

typedef void (*Feedback)(const double* x, double* u);

/* The room between an input's trim and its limit, on the side of `offset`. */
static double room(int input, double offset) {
  return offset > 0 ? MAX_INPUT[input] - TRIM[input] : TRIM[input] - MIN_INPUT[input];
}

static double deviation(const double* x, int i) {
  return IS_ANGLE[i] ? remainder(x[i] - SETPOINT[i], TURN) : x[i] - SETPOINT[i];
}

static double x_log_x(double x) { return x > 0 ? x * log(x) : 0; }

/* x[STATES] is the running cost. An input outside its limits makes it NaN. */
static void rates(const double* x, Feedback feedback, double* rate) {
  double u[INPUTS];
  feedback(x, u);
  plant(x, u, rate);
  for (int j = 0; j < INPUTS; ++j) {
    const double b = room(j, u[j] - TRIM[j]), s = (u[j] - TRIM[j]) / b;
    rate[STATES] +=
        u[j] >= MIN_INPUT[j] && u[j] <= MAX_INPUT[j] ? WEIGHT[j] * b * b * (x_log_x(1 + s) + x_log_x(1 - s)) : NAN;
  }
}

static void runge_kutta(double* x, Feedback feedback, double h) {
  static const double offset[] = {0, 0.5, 0.5, 1}, weight[] = {1, 2, 2, 1};
  double rate[STATES + 1] = {0}, sum[STATES + 1] = {0}, y[STATES + 1];
  for (int stage = 0; stage < 4; ++stage) {
    for (int i = 0; i <= STATES; ++i) y[i] = x[i] + offset[stage] * h * rate[i];
    rates(y, feedback, rate);
    for (int i = 0; i <= STATES; ++i) sum[i] += weight[stage] * rate[i];
  }
  for (int i = 0; i <= STATES; ++i) x[i] += h / 6 * sum[i];
}

#ifndef SIMULATE
static double held[INPUTS];
static void hold(const double* x, double* u) {
  (void)x;
  for (int j = 0; j < INPUTS; ++j) u[j] = held[j];
}

static double saturated_lqr(const double* x, int j) {
  double v = 0;
  for (int i = 0; i < STATES; ++i) v += GAIN[j * STATES + i] * deviation(x, i);
  return TRIM[j] + room(j, v) * tanh(v / room(j, v));
}
#endif

#ifdef RECORD
enum { ROWS = 50000, LONGEST_RUN = 200, SHORTEST_RUN = 20, HOLD = 10 };

static int inside(const double* x) {
  for (int i = 0; i < STATES; ++i)
    if (!(x[i] - SETPOINT[i] <= 1.5 * (HIGH[i] - SETPOINT[i]) && x[i] - SETPOINT[i] >= 1.5 * (LOW[i] - SETPOINT[i]) &&
          x[i] >= FLOOR[i]))
      return 0;
  return 1;
}

/* Short runs from random states, under saturated LQR on the noisy state plus a held random probe.
   Time starts again at zero with each run. */
int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const double noise = atof(argv[1]), probing = atof(argv[3]);
  seed(atoi(argv[2]));
  puts(HEADER);
  for (int rows = 0; rows < ROWS;) {
    double x[STATES + 1] = {0}, probe[INPUTS], run[LONGEST_RUN][STATES + INPUTS];
    int length = 0;
    for (int i = 0; i < STATES; ++i) x[i] = uniform(LOW[i], HIGH[i]);
    for (; length < LONGEST_RUN && inside(x); ++length) {
      double* row = run[length];
      for (int i = 0; i < STATES; ++i) row[i] = x[i] + noise * (HIGH[i] - LOW[i]) * normal();
      for (int j = 0; j < INPUTS; ++j) {
        if (length % HOLD == 0) probe[j] = probing * (uniform(MIN_INPUT[j], MAX_INPUT[j]) - TRIM[j]);
        row[STATES + j] = held[j] = fmin(fmax(saturated_lqr(row, j) + probe[j], MIN_INPUT[j]), MAX_INPUT[j]);
      }
      runge_kutta(x, hold, STEP);
    }
    if (length < SHORTEST_RUN) continue;
    for (int k = 0; k < length; ++k, ++rows) {
      printf("%.6g", k * STEP);
      for (int i = 0; i < STATES + INPUTS; ++i) printf(",%.12g", run[k][i]);
      putchar('\n');
    }
  }
}
#endif

#ifdef SIMULATE
#include "controller.h"

static void control(const double* x, double* u) { controller(x, u); }

int main(int argc, char** argv) {
  const double h = STEP / 4, horizon = 2 * HORIZON;
  for (int first = 1; first + STATES <= argc; first += STATES) {
    double x[STATES + 1] = {0};
    for (int i = 0; i < STATES; ++i) x[i] = atof(argv[first + i]);
    for (long k = lround(horizon / h); k > 0; --k) runge_kutta(x, control, h);
    int settled = isfinite(x[STATES]);
    for (int i = 0; i < STATES; ++i) settled &= fabs(deviation(x, i)) < 0.01 * (HIGH[i] - LOW[i]);
    printf("%.10g\n", settled ? x[STATES] : INFINITY);
  }
}
#endif
