#include "hjb/expression/expr.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace hjb {
namespace {

/// The result where an identity such as x + 0 = x makes a node needless.
std::optional<Expr> simplified(Op op, Expr a, Expr b, Expr c) {
  switch (op) {
    case Op::add:
      if (a.is(0)) return b;
      if (b.is(0)) return a;
      break;
    case Op::subtract:
      if (b.is(0)) return a;
      if (a.is(0)) return -b;
      break;
    case Op::multiply:
      if (a.is(0) || b.is(1)) return a;
      if (b.is(0) || a.is(1)) return b;
      if (a.is(-1)) return -b;
      if (b.is(-1)) return -a;
      break;
    case Op::divide:
      if (a.is(0)) return a;
      if (b.is_constant()) return a * (1 / b.value());
      break;
    case Op::select:
      if (a.is_constant()) return a.is(0) ? c : b;
      if (b.is_constant() && c.is(b.value())) return b;
      break;
    default: break;
  }
  return {};
}

/// The chain rule: what the adjoint `g` of y = op(a, b, c) adds to the adjoints of a, b and c.
std::array<Expr, 3> pull_back(Op op, Expr g, Expr y, Expr a, Expr b) {
  switch (op) {
    case Op::add: return {g, g};
    case Op::subtract: return {g, -g};
    case Op::multiply: return {g * b, g * a};
    case Op::divide: return {g / b, -(g / b * y)};
    case Op::negate: return {-g};
    case Op::select: return {0, select(a, g, 0), select(a, 0, g)};
    case Op::abs: return {g * sign(a)};
    case Op::sqrt: return {g * (0.5 / y)};
    case Op::pow: return {g * b * pow(a, b - 1), g * y * apply(Op::log, a)};
    case Op::exp: return {g * y};
    case Op::expm1: return {g * (y + 1)};
    case Op::log: return {g / a};
    case Op::log1p: return {g / (1 + a)};
    case Op::sin: return {g * apply(Op::cos, a)};
    case Op::cos: return {-(g * apply(Op::sin, a))};
    case Op::tan: return {g * (1 + y * y)};
    case Op::asin: return {g / sqrt(1 - a * a)};
    case Op::acos: return {-g / sqrt(1 - a * a)};
    case Op::atan: return {g / (1 + a * a)};
    case Op::atan2: return {g * b / (a * a + b * b), -(g * a) / (a * a + b * b)};
    case Op::sinh: return {g * apply(Op::cosh, a)};
    case Op::cosh: return {g * apply(Op::sinh, a)};
    case Op::tanh: return {g * (1 - y * y)};
    default: return {};
  }
}

}  // namespace

size_t Graph::Hash::operator()(const Node& node) const {
  size_t hash = std::hash<double>()(node.value) + static_cast<size_t>(node.op);
  for (const int operand : node.operands) hash = hash * 1'000'003 + operand;
  return hash;
}

Exprs Graph::leaves(Op op, size_t count, int& counter) {
  Exprs result(count);
  for (Expr& leaf : result) leaf = expr_of(intern({op, {counter++}}));
  return result;
}

int Graph::intern(const Node& node) {
  const auto [entry, is_new] = known_.try_emplace(node, static_cast<int>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

int Graph::node_of(Expr e) { return e.is_constant() ? intern({Op::constant, {}, e.value_}) : e.node_; }

Expr Graph::expr_of(int node) { return nodes_[node].op == Op::constant ? Expr(nodes_[node].value) : Expr(this, node); }

Program Graph::compile(std::span<const Expr> outputs) {
  Program program{inputs_, parameters_, {}, {}};
  for (const Expr output : outputs) program.outputs.push_back(node_of(output));
  std::vector<int> place(nodes_.size(), -1), pending;
  for (int& output : program.outputs) {
    for (pending = {output}; !pending.empty();) {
      const int id = pending.back();
      Node node = nodes_[id];
      const std::span<const int> arguments = node.arguments();
      const auto missing = std::ranges::find(arguments, -1, [&](int argument) { return place[argument]; });
      if (missing != arguments.end()) {
        pending.push_back(*missing);
        continue;
      }
      pending.pop_back();
      if (place[id] >= 0) continue;
      for (int k = 0; k < arity(node.op); ++k) node.operands[k] = place[node.operands[k]];
      place[id] = static_cast<int>(program.nodes.size());
      program.nodes.push_back(node);
    }
    output = place[output];
  }
  return program;
}

Expr apply(Op op, Expr a, Expr b, Expr c) {
  Graph* graph = a.graph_ ? a.graph_ : b.graph_;
  if (!graph) graph = c.graph_;
  if (!graph) return compute(op, a.value_, b.value_, c.value_);
  if (const auto simple = simplified(op, a, b, c)) return *simple;
  if (op == Op::add && b.graph_ && graph->nodes_[b.node_].op == Op::negate)
    return a - graph->expr_of(graph->nodes_[b.node_].operands[0]);
  Node node{op};
  const std::array operands{a, b, c};
  for (int k = 0; k < arity(op); ++k) node.operands[k] = graph->node_of(operands[k]);
  if ((op == Op::add || op == Op::multiply) && node.operands[0] > node.operands[1])
    std::swap(node.operands[0], node.operands[1]);
  return {graph, graph->intern(node)};
}

Exprs gradient(Expr y, std::span<const Expr> x) {
  Exprs result(x.size());
  if (y.is_constant()) return result;
  Graph& graph = *y.graph_;
  Exprs adjoint(graph.nodes_.size());
  adjoint[y.node_] = 1;
  for (int id = y.node_; id >= 0; --id) {
    if (adjoint[id].is(0)) continue;
    const Node node = graph.nodes_[id];
    if (arity(node.op) == 0) continue;
    const auto shares = pull_back(node.op, adjoint[id], graph.expr_of(id), graph.expr_of(node.operands[0]),
                                  graph.expr_of(node.operands[1]));
    for (int k = 0; k < arity(node.op); ++k) adjoint[node.operands[k]] += shares[k];
  }
  std::ranges::transform(x, result.begin(), [&](Expr e) { return e.is_constant() ? Expr() : adjoint[e.node_]; });
  return result;
}

Expr pow(Expr base, Expr exponent) {
  const double n = exponent.value();
  if (exponent.is(0.5)) return sqrt(base);
  if (!exponent.is_constant() || n != std::rint(n) || std::abs(n) > 64) return apply(Op::pow, base, exponent);
  if (n < 0) return 1 / pow(base, -n);
  if (n == 0) return 1;
  return square(pow(base, std::floor(n / 2))) * (std::fmod(n, 2) == 1 ? base : 1);
}

Expr dot(std::span<const Expr> a, std::span<const Expr> b) {
  Expr sum;
  for (size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace hjb
