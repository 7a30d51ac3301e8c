// Formulas as nodes of a graph in which equal terms are shared. Write a formula once with `Expr`, and the CPU, the GPU
// and the exporters all run it.
#pragma once

#include <limits>
#include <span>
#include <unordered_map>
#include <vector>

#include "hjb/expression/program.hpp"

namespace hjb {

class Graph;

/// A number, or a node of a Graph that must outlive it. Arithmetic on numbers alone gives a number.
class Expr {
 public:
  Expr(double value = 0) : value_(value) {}

  bool is_constant() const { return graph_ == nullptr; }
  bool is(double value) const { return is_constant() && value_ == value; }
  /// Of a constant.
  double value() const { return value_; }

  friend Expr apply(Op op, Expr a, Expr b, Expr c);
  friend std::vector<Expr> gradient(Expr y, std::span<const Expr> x);

 private:
  friend Graph;
  Expr(Graph* graph, int node) : graph_(graph), node_(node) {}

  Graph* graph_ = nullptr;
  int node_ = 0;
  double value_ = 0;
};

using Exprs = std::vector<Expr>;

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Further inputs or parameters of the program, numbered in the order of these calls.
  Exprs inputs(size_t count) { return leaves(Op::input, count, inputs_); }
  Exprs parameters(size_t count) { return leaves(Op::parameter, count, parameters_); }

  /// The nodes that `outputs` need, depth first, which keeps few values alive at once.
  Program compile(std::span<const Expr> outputs);

  friend Expr apply(Op op, Expr a, Expr b, Expr c);
  friend Exprs gradient(Expr y, std::span<const Expr> x);

 private:
  struct Hash {
    size_t operator()(const Node& node) const;
  };

  Exprs leaves(Op op, size_t count, int& counter);
  int intern(const Node& node);
  int node_of(Expr e);
  Expr expr_of(int node);

  std::vector<Node> nodes_;
  std::unordered_map<Node, int, Hash> known_;
  int inputs_ = 0, parameters_ = 0;
};

Expr apply(Op op, Expr a, Expr b = {}, Expr c = {});

/// dy/dx, by one reverse sweep. The x may be inner nodes.
Exprs gradient(Expr y, std::span<const Expr> x);

inline Expr operator+(Expr a, Expr b) { return apply(Op::add, a, b); }
inline Expr operator-(Expr a, Expr b) { return apply(Op::subtract, a, b); }
inline Expr operator*(Expr a, Expr b) { return apply(Op::multiply, a, b); }
inline Expr operator/(Expr a, Expr b) { return apply(Op::divide, a, b); }
inline Expr operator-(Expr a) { return apply(Op::negate, a); }
inline Expr& operator+=(Expr& a, Expr b) { return a = a + b; }

/// 1 where a < b, else 0. A NaN gives 0.
inline Expr less(Expr a, Expr b) { return apply(Op::less, a, b); }
inline Expr select(Expr condition, Expr yes, Expr no) { return apply(Op::select, condition, yes, no); }
inline Expr min(Expr a, Expr b) { return select(less(b, a), b, a); }
inline Expr max(Expr a, Expr b) { return select(less(a, b), b, a); }
inline Expr clamp(Expr a, Expr low, Expr high) { return min(max(a, low), high); }
inline Expr abs(Expr a) { return apply(Op::abs, a); }
inline Expr sign(Expr a) { return less(0, a) - less(a, 0); }
inline Expr is_finite(Expr a) { return less(apply(Op::abs, a), std::numeric_limits<double>::infinity()); }
inline Expr square(Expr a) { return a * a; }
inline Expr sqrt(Expr a) { return apply(Op::sqrt, a); }

/// Small whole exponents become products.
Expr pow(Expr base, Expr exponent);
Expr dot(std::span<const Expr> a, std::span<const Expr> b);

inline Exprs constants(std::span<const double> values) { return {values.begin(), values.end()}; }
inline void append(Exprs& list, std::span<const Expr> more) { list.insert(list.end(), more.begin(), more.end()); }

}  // namespace hjb
