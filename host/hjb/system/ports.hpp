// Names for the parts of a program's inputs, so that no two places must agree on their order.
#pragma once

#include <map>

#include "hjb/base/matrix.hpp"
#include "hjb/expression/expr.hpp"

namespace hjb {

/// The state of a recurrence, as named groups of a graph's inputs. A group keeps its value unless `set` gives the next.
class Ports {
 public:
  Exprs add(Graph& graph, const std::string& name, size_t count) {
    places_[name] = {std::ssize(next_), static_cast<Index>(count)};
    Exprs inputs = graph.inputs(count);
    append(next_, inputs);
    return inputs;
  }

  void set(const std::string& name, const Exprs& values) {
    std::ranges::copy(values, next_.begin() + places_.at(name).first);
  }

  /// Every group's next value, in the order of the inputs.
  const Exprs& next() const { return next_; }
  Index size() const { return std::ssize(next_); }

  /// A group's columns in a table that has a row for each state of the recurrence.
  auto of(auto& table, const std::string& name) const {
    const auto [first, count] = places_.at(name);
    return table.middleCols(first, count);
  }

 private:
  std::map<std::string, std::pair<Index, Index>> places_;
  Exprs next_;
};

}  // namespace hjb
