// Counter-based random numbers, so that a sample does not depend on the thread, rank or device that draws it.
// This file includes nothing, because NVRTC compiles it too.
#pragma once

namespace hjb {

struct PhiloxWords {
  unsigned a, b, c, d;
};

/// Philox4x32-10 of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
constexpr PhiloxWords philox(PhiloxWords counter, unsigned long long key) {
  unsigned low = key, high = key >> 32;
  for (int round = 0; round < 10; ++round, low += 0x9E3779B9U, high += 0xBB67AE85U) {
    const unsigned long long first = 0xD2511F53ULL * counter.a, second = 0xCD9E8D57ULL * counter.c;
    counter = {static_cast<unsigned>(second >> 32) ^ counter.b ^ low, static_cast<unsigned>(second),
               static_cast<unsigned>(first >> 32) ^ counter.d ^ high, static_cast<unsigned>(first)};
  }
  return counter;
}

/// Field number `field` of sample number `sample`, uniform in (-1, 1). Four fields share one Philox block.
constexpr double uniform(unsigned long long seed, unsigned long long sample, unsigned field) {
  const PhiloxWords words =
      philox({static_cast<unsigned>(sample), static_cast<unsigned>(sample >> 32), field / 4, 0}, seed);
  const unsigned word = field % 4 == 0 ? words.a : field % 4 == 1 ? words.b : field % 4 == 2 ? words.c : words.d;
  return (static_cast<int>(word) + 0.5) * 0x1p-31;
}

}  // namespace hjb
