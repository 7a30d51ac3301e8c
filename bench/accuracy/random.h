/* Seeded draws that are the same on every machine. */
#include <math.h>
#include <stdint.h>

static uint64_t generator;
static inline void seed(int value) { generator = 0x9e3779b97f4a7c15u * (uint64_t)(value + 1); }
static inline double uniform(double low, double high) {
  generator = generator * 6364136223846793005u + 1442695040888963407u;
  return low + (high - low) * (((generator >> 11) + 0.5) / 9007199254740992.0);
}
static inline double normal(void) {
  const double radius = sqrt(-2 * log(uniform(0, 1)));
  return radius * cos(uniform(0, 6.283185307179586));
}
