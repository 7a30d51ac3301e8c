// Independent jobs side by side, on the CPU's threads.
#pragma once

#include <exception>
#include <vector>

namespace hjb {

/// `job(k)` for each k below `count`, in order. The first job to fail, in that order, throws.
template <class Job>
auto in_parallel(size_t count, const Job& job) {
  std::vector<decltype(job(count))> results(count);
  std::vector<std::exception_ptr> failures(count);
#pragma omp parallel for schedule(dynamic)
  for (size_t k = 0; k < count; ++k) {
    try {
      results[k] = job(k);
    } catch (...) {
      failures[k] = std::current_exception();
    }
  }
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
  return results;
}

}  // namespace hjb
