// Samples from integrating a declared plant: a random state, a random held input, and three Simpson nodes.
#pragma once

#include "hjb/design/regulator.hpp"
#include "hjb/identify/samples.hpp"

namespace hjb {

class SimulatedSamples {
 public:
  /// The window is the problem's, or else a tenth of the plant's fastest time constant.
  SimulatedSamples(const RegulatedPlant& plant, std::uint64_t seed);

  /// The first `count` samples. If they would not fit in `most_bytes`, they are made again at each use.
  Samples draw(Backend& backend, Index count, double most_bytes) const;

  /// Samples made elsewhere. A row holds the three nodes' states, then the inputs.
  Samples adopt(const Stored& table) const;

 private:
  Exprs integrate(Graph& graph) const;
  std::vector<SampleNode> nodes(const Exprs& fields) const;

  RegulatedPlant plant_;
  std::uint64_t seed_;
  double window_;
  int substeps_;
};

}  // namespace hjb
