// Running the methods, and picking among their controllers.
#pragma once

#include "hjb/solve.hpp"

namespace hjb {

/// The controllers that `options.method` gives, from simple to complex, after the regulator. All are scored on `trial`.
/// `fit` is null for a declared plant.
std::vector<Contender> run_methods(const Context& context, const Plant& plant, const Fit* fit, const Trial& trial,
                                   const SolveOptions& options);

/// The winner among the method's contenders: a more complex one must be clearly better than the best before it.
size_t pick(const std::vector<Contender>& contenders, const std::string& method);

/// Roughly the multiply-adds of the simulated samples that these options ask for. Throws InputError if the bases are
/// past the limits.
double sample_work(const Problem& problem, const SolveOptions& options);

}  // namespace hjb
