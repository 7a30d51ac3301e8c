// Running one suite on every back end.
#pragma once

#include "hjb/backend/cpu.hpp"
#include "hjb/backend/cuda.hpp"
#include "support/support.hpp"

namespace hjb::test {

/// The parameter is "cuda", "cpu", or "cpu1" and "cpu2" for the narrower instruction sets.
class OnBackend : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") {
      try {
        backend = make_cuda_backend();
      } catch (const MachineError& error) {
        GTEST_SKIP() << "no usable GPU: " << error.what();
      }
      return;
    }
    const int level = GetParam() == "cpu" ? 0 : GetParam().back() - '0';
    if (level >= std::ssize(simd_levels())) GTEST_SKIP() << "this CPU has no further instruction set";
    backend = make_cpu_backend(0, level);
  }

  std::unique_ptr<Backend> backend;
};

#define RUN_ON_BACKENDS(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(On, Suite, ::testing::Values(__VA_ARGS__), [](const auto& test) { return test.param; })

}  // namespace hjb::test
