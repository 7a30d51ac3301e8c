#include "fuzz/fuzzer.hpp"
#include "hjb/expression/parse.hpp"

void hjb::fuzz::read(std::string_view bytes) {
  Graph graph;
  const Exprs x = graph.inputs(2);
  const Expr value = parse(bytes, {{"x", x[0]}, {"y", x[1]}, {"k", 2.5}});
  Exprs outputs = gradient(value, x);
  outputs.push_back(value);
  Evaluator evaluate(graph.compile(outputs));
  require(evaluate(std::array{0.3, -1.7}).size() == 3);
}
