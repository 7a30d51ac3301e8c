/* A true rig: sampled, with hidden states, noisy sensors, delay and unlogged loads. With -DRECORD it prints one long
   log under its PID. With -DSIMULATE it runs controller.h through the scenario, and with -DPID its own PID. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "random.h"
#include "rig.h"

static double clamp(double x, double low, double high) { return fmin(fmax(x, low), high); }

/* ---- The rig. ---- */

typedef struct {
  double x[STATES], pending[DELAY + 2][INPUTS], gain;
  int delay;
} Rig;

static Rig start(double gain, int extra_delay) {
  Rig rig;
  memcpy(rig.x, REST_STATE, sizeof rig.x);
  for (int k = 0; k < DELAY + 2; ++k) memcpy(rig.pending[k], REST_INPUT, sizeof rig.pending[k]);
  rig.gain = gain;
  rig.delay = DELAY + extra_delay;
  return rig;
}

static void measure(const Rig* rig, const double* d, double* y) {
  sensors(rig->x, d, y);
  for (int i = 0; i < SIGNALS; ++i) {
    y[i] += NOISE[i] * normal();
    if (QUANTUM[i] > 0) y[i] = QUANTUM[i] * round(y[i] / QUANTUM[i]);
  }
}

static void advance(Rig* rig, const double* command, const double* d) {
  double u[INPUTS];
  memmove(rig->pending[1], rig->pending[0], (DELAY + 1) * sizeof u);
  memcpy(rig->pending[0], command, sizeof u);
  for (int j = 0; j < INPUTS; ++j) u[j] = REST_INPUT[j] + rig->gain * (rig->pending[rig->delay][j] - REST_INPUT[j]);
  integrate(rig->x, u, d);
}

/* The inputs nearest to `wanted` that the limits allow after `last`. */
static void restrict_inputs(const double* wanted, const double* last, double* u) {
  for (int j = 0; j < INPUTS; ++j)
    u[j] = clamp(clamp(wanted[j], last[j] - RATE_LIMIT[j] * PERIOD, last[j] + RATE_LIMIT[j] * PERIOD), MIN_COMMAND[j],
                 MAX_COMMAND[j]);
}

/* ---- Its PID: smoothed set points, a filtered derivative of the measurement, no wind-up. ---- */

#if defined(RECORD) || defined(PID)
typedef struct {
  double reference[SIGNALS], smooth[SIGNALS], integral[INPUTS];
  int started;
} Memory;

static void pid(Memory* m, const double* y, const double* setpoints, const double* last, double* wanted) {
  const double *p = PID_GAINS, *i_gain = p + INPUTS * SIGNALS, *d = i_gain + INPUTS * SIGNALS;
  const double filter = d[INPUTS * SIGNALS], ramp = d[INPUTS * SIGNALS + 1];
  double error[SIGNALS], rate[SIGNALS];
  for (int i = 0, k = 0; i < SIGNALS; ++i) {
    const double target = TRACKED[i] ? setpoints[k++] : REST_SIGNAL[i];
    if (!m->started) m->reference[i] = target, m->smooth[i] = y[i];
    m->reference[i] += (target - m->reference[i]) * PERIOD / (PERIOD + ramp);
    rate[i] = (y[i] - m->smooth[i]) / (PERIOD + filter);
    m->smooth[i] += rate[i] * PERIOD;
    error[i] = m->reference[i] - y[i];
  }
  for (int j = 0; j < INPUTS; ++j) {
    double push = 0;
    wanted[j] = REST_INPUT[j];
    for (int i = 0; i < SIGNALS; ++i) {
      wanted[j] += p[j * SIGNALS + i] * error[i] - d[j * SIGNALS + i] * rate[i];
      push += i_gain[j * SIGNALS + i] * error[i] * PERIOD;
    }
    if (push > 0 ? last[j] < MAX_COMMAND[j] : last[j] > MIN_COMMAND[j]) m->integral[j] += push;
    wanted[j] += m->integral[j];
  }
  m->started = 1;
}
#endif

#ifdef RECORD
/* Set points step at random, and a small held probe is added to each input. Loads step too: the
   measured ones over their whole size, the others over a third of it. */
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  seed(atoi(argv[1]));
  const double probing = atof(argv[2]);
  Rig rig = start(1, 0);
  Memory memory = {0};
  double y[SIGNALS], u[INPUTS], wanted[INPUTS], probe[INPUTS], setpoints[INPUTS], d[LOADS] = {0};
  memcpy(u, REST_INPUT, sizeof u);
  memcpy(setpoints, SETPOINTS, sizeof setpoints);
  puts(HEADER);
  for (int row = 0; row < LOG_ROWS; ++row) {
    for (int k = 0; k < INPUTS; ++k)
      if (row % LOG_HOLD == LOG_HOLD / 2) setpoints[k] = uniform(MIN_SETPOINT[k], MAX_SETPOINT[k]);
    for (int k = 0; k < LOADS; ++k)
      if (uniform(0, LOG_HOLD) < (LOAD_MEASURED[k] ? 1 : 0.3))
        d[k] = uniform(-1, 1) * LOAD_SIZE[k] / (LOAD_MEASURED[k] ? 1 : 3);
    measure(&rig, d, y);
    pid(&memory, y, setpoints, u, wanted);
    for (int j = 0; j < INPUTS; ++j) {
      if (row % PROBE_HOLD == 0) probe[j] = probing * uniform(-0.1, 0.1) * (MAX_COMMAND[j] - MIN_COMMAND[j]);
      wanted[j] += probe[j];
    }
    restrict_inputs(wanted, u, u);
    printf("%.8g", row * PERIOD);
    for (int i = 0; i < SIGNALS; ++i) printf(",%.8g", y[i]);
    for (int j = 0; j < INPUTS; ++j) printf(",%.8g", u[j]);
    putchar('\n');
    advance(&rig, u, d);
  }
}
#else

#ifdef SIMULATE
#include "controller.h"
typedef controller_memory Memory;
#define control controller_step
#else
static void control(Memory* memory, const double* y, const double* setpoints, double* u) {
  double wanted[INPUTS];
  pid(memory, y, setpoints, u, wanted);
  restrict_inputs(wanted, u, u);
}
#endif

static double x_log_x(double x) { return x > 0 ? x * log(x) : 0; }

/* `cost` is the geometric mean over the segments, so that a load step counts as much as a long move. A segment's cost
   is taken about its true point of rest, and the first is not scored. `offset` is a tracked signal's mean error over
   the last fifth of a segment, and `excess` how far a signal passed its limit: both the worst, as a share of the
   signal's range. An input that breaks its limits or its rate limit makes the cost infinite. */
typedef struct {
  double cost, offset, excess;
} Score;

static Score simulate(double gain, int extra_delay, FILE* trace) {
  static Memory memory;
  memset((void*)&memory, 0, sizeof memory);
  Rig rig = start(gain, extra_delay);
  Score score = {1, 0, 0};
  double y[SIGNALS], exact[SIGNALS], u[INPUTS], last[INPUTS], allowed[INPUTS];
  memcpy(u, REST_INPUT, sizeof u);
  for (int s = 0, step = 0; s < SEGMENTS; ++s) {
    const double *d = LOAD + s * LOADS, *rest = REST_SIGNAL + s * SIGNALS;
    double mean[SIGNALS] = {0}, total = 0, trim[INPUTS];
    for (int j = 0; j < INPUTS; ++j) trim[j] = REST_INPUT[j] + (REST_INPUT[s * INPUTS + j] - REST_INPUT[j]) / gain;
    for (int row = 0; row < SEGMENT_ROWS; ++row, ++step) {
      measure(&rig, d, y);
      memcpy(last, u, sizeof u);
      control(&memory, y, SETPOINTS + s * INPUTS, u);
      restrict_inputs(u, last, allowed);
      sensors(rig.x, d, exact);
      double cost = 0;
      for (int j = 0; j < INPUTS; ++j) {
        const double room = u[j] > trim[j] ? MAX_COMMAND[j] - trim[j] : trim[j] - MIN_COMMAND[j];
        const double share = (u[j] - trim[j]) / room;
        cost += INPUT_WEIGHT[j] * room * room * (x_log_x(1 + share) + x_log_x(1 - share));
        if (!(fabs(u[j] - allowed[j]) <= 1e-9 * (MAX_COMMAND[j] - MIN_COMMAND[j]))) cost = NAN;
      }
      for (int i = 0; i < SIGNALS; ++i) {
        cost += WEIGHT[i] * (exact[i] - rest[i]) * (exact[i] - rest[i]);
        if (row >= SEGMENT_ROWS - SEGMENT_ROWS / 5) mean[i] += (exact[i] - rest[i]) / (SEGMENT_ROWS / 5);
        score.excess = fmax(score.excess, fmax(exact[i] - MAX_SIGNAL[i], MIN_SIGNAL[i] - exact[i]) / SPAN[i]);
        if (!(fabs(exact[i] - rest[i]) < 5 * SPAN[i])) cost = NAN;
      }
      if (!isfinite(cost)) return score.cost = INFINITY, score;
      total += cost * PERIOD;
      if (trace) {
        fprintf(trace, "%.8g", step * PERIOD);
        for (int i = 0; i < SIGNALS; ++i) fprintf(trace, ",%.8g", exact[i]);
        for (int j = 0; j < INPUTS; ++j) fprintf(trace, ",%.8g", u[j]);
        fputc('\n', trace);
      }
      advance(&rig, u, d);
    }
    if (s > 0) score.cost *= pow(total, 1.0 / (SEGMENTS - 1));
    for (int i = 0; i < SIGNALS; ++i)
      if (s > 0 && TRACKED[i]) score.offset = fmax(score.offset, fabs(mean[i]) / SPAN[i]);
  }
  return score;
}

/* Arguments: the number of seeds, the factor on the inputs' effect, further rows of delay, and a file for a trace. */
int main(int argc, char** argv) {
  if (argc < 4) return 2;
  FILE* trace = argc > 4 ? fopen(argv[4], "w") : NULL;
  if (trace) fprintf(trace, "%s\n", HEADER);
  for (int k = 0; k < atoi(argv[1]); ++k) {
    seed(1000 + k);
    const Score score = simulate(atof(argv[2]), atoi(argv[3]), k == 0 ? trace : NULL);
    printf("%.8g %.6g %.6g\n", score.cost, score.offset, score.excess);
  }
}
#endif
