// Dense arrays. Matrices are column-major, so a table of samples keeps each field contiguous.
#pragma once

#include <Eigen/Core>
#include <limits>
#include <span>

namespace hjb {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline Vector to_vector(std::span<const double> values) { return Vector::Map(values.data(), std::ssize(values)); }
inline std::span<const double> as_span(const Vector& values) { return {values.data(), values.data() + values.size()}; }

}  // namespace hjb
