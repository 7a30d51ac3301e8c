#include "hjb/expression/parse.hpp"

#include <charconv>
#include <numbers>
#include <tao/pegtl.hpp>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

namespace peg = tao::pegtl;

struct Function {
  size_t arguments;
  Expr (*call)(Expr, Expr);
};

template <Op kOp>  // NOLINTNEXTLINE(modernize-avoid-c-style-cast): it takes the template's argument for one
constexpr Function kOperation{arity(kOp), [](Expr a, Expr b) { return apply(kOp, a, b); }};

const std::map<std::string, Function, std::less<>> kFunctions{
    {"abs", kOperation<Op::abs>},
    {"acos", kOperation<Op::acos>},
    {"asin", kOperation<Op::asin>},
    {"atan", kOperation<Op::atan>},
    {"atan2", kOperation<Op::atan2>},
    {"cos", kOperation<Op::cos>},
    {"cosh", kOperation<Op::cosh>},
    {"exp", kOperation<Op::exp>},
    {"expm1", kOperation<Op::expm1>},
    {"log", kOperation<Op::log>},
    {"log1p", kOperation<Op::log1p>},
    {"max", {2, max}},
    {"min", {2, min}},
    {"pow", {2, pow}},
    {"sign", {1, [](Expr a, Expr) { return sign(a); }}},
    {"sin", kOperation<Op::sin>},
    {"sinh", kOperation<Op::sinh>},
    {"sqrt", kOperation<Op::sqrt>},
    {"tan", kOperation<Op::tan>},
    {"tanh", kOperation<Op::tanh>},
};

/// The operands read so far.
struct Stack {
  std::string_view formula;
  const Symbols& symbols;
  Exprs values{};
  std::vector<size_t> calls{};  // where the arguments of each open call start
  int depth = 0;

  Expr pop() {
    const Expr top = values.back();
    values.pop_back();
    return top;
  }

  [[noreturn]] void fail(std::string_view where, std::string_view cause) const {
    const size_t at = where.data() - formula.data(), first = at > 40 ? at - 40 : 0;
    throw InputError(text("column {} of \"{}{}{}\": {}", at + 1, first > 0 ? "..." : "", formula.substr(first, 80),
                          first + 80 < formula.size() ? "..." : "", cause));
  }

  template <class Map>
  auto look_up(const Map& map, std::string_view kind, std::string_view name) const {
    if (const auto found = map.find(name); found != map.end()) return found->second;
    std::vector<std::string> known;
    known.reserve(map.size());
    for (const auto& entry : map) known.push_back(entry.first);
    fail(name, text("unknown {} '{:.64}'; {}", kind, name, suggestion(name, known)));
  }
};

// ---- The grammar. It never backtracks over an operand, so each action runs once. ----

template <char... kLetters>
using Token = peg::pad<peg::string<kLetters...>, peg::space>;
using Digits = peg::plus<peg::digit>;

struct Sum;
struct Signed;
struct NoOperand : peg::success {};
struct NoClosing : peg::success {};
struct NoEnd : peg::success {};
struct Enter : peg::success {};
struct Leave : peg::success {};
struct Closing : peg::sor<Token<')'>, NoClosing> {};
struct Number
    : peg::seq<
          peg::sor<peg::seq<Digits, peg::opt<peg::one<'.'>, peg::star<peg::digit>>>, peg::seq<peg::one<'.'>, Digits>>,
          peg::opt<peg::one<'e', 'E'>, peg::opt<peg::one<'+', '-'>>, Digits>> {};
struct Name : peg::identifier {};
struct Opening : peg::seq<peg::identifier, Token<'('>> {};
struct Call : peg::seq<Opening, peg::list<Sum, Token<','>>, Closing> {};
struct Operand : peg::sor<Number, Call, Name, peg::seq<Token<'('>, Sum, Closing>, NoOperand> {};
struct Raised : peg::seq<peg::sor<Token<'^'>, Token<'*', '*'>>, Signed> {};
struct Negated : peg::seq<Token<'-'>, Signed> {};
struct Signed
    : peg::seq<Enter, peg::sor<Negated, peg::seq<Token<'+'>, Signed>, peg::seq<Operand, peg::opt<Raised>>>, Leave> {};
template <char kSymbol, Op kOp, class Right>
struct Infix : peg::seq<Token<kSymbol>, Right> {};
struct Product
    : peg::seq<Signed, peg::star<peg::sor<Infix<'*', Op::multiply, Signed>, Infix<'/', Op::divide, Signed>>>> {};
struct Sum : peg::seq<Product, peg::star<peg::sor<Infix<'+', Op::add, Product>, Infix<'-', Op::subtract, Product>>>> {};
struct Formula : peg::seq<peg::pad<Sum, peg::space>, peg::sor<peg::eof, NoEnd>> {};

// ---- What each rule does to the stack. ----

template <class Rule>
using On = std::type_identity<Rule>;

void act(On<NoOperand>, std::string_view at, Stack& s) { s.fail(at, "expected a number, a name or '('"); }
void act(On<NoClosing>, std::string_view at, Stack& s) { s.fail(at, "expected an operator or ')'"); }
void act(On<NoEnd>, std::string_view at, Stack& s) { s.fail(at, "expected an operator, such as *"); }
void act(On<Leave>, std::string_view, Stack& s) { --s.depth; }
void act(On<Opening>, std::string_view, Stack& s) { s.calls.push_back(s.values.size()); }
void act(On<Negated>, std::string_view, Stack& s) { s.values.back() = -s.values.back(); }

void act(On<Enter>, std::string_view at, Stack& s) {
  if (++s.depth > limits::kExpressionDepth)
    s.fail(at, text("nested more deeply than the limit of {}", limits::kExpressionDepth));
}

void act(On<Number>, std::string_view digits, Stack& s) {
  double value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc())
    s.fail(digits, "this number is out of range");
  s.values.emplace_back(value);
}

void act(On<Name>, std::string_view name, Stack& s) {
  s.values.push_back(name == "pi" ? std::numbers::pi : s.look_up(s.symbols, "name", name));
}

void act(On<Call>, std::string_view call, Stack& s) {
  const std::string_view name = call.substr(0, call.find_first_of("( \t\n\r\v\f"));
  const Function function = s.look_up(kFunctions, "function", name);
  if (s.values.size() - s.calls.back() != function.arguments)
    s.fail(call, text("{} takes {}", name, function.arguments == 1 ? "one argument" : "two arguments"));
  s.calls.pop_back();
  const Expr second = function.arguments == 2 ? s.pop() : Expr();
  s.values.back() = function.call(s.values.back(), second);
}

void act(On<Raised>, std::string_view, Stack& s) {
  const Expr exponent = s.pop();
  s.values.back() = pow(s.values.back(), exponent);
}

template <char kSymbol, Op kOp, class Right>
void act(On<Infix<kSymbol, kOp, Right>>, std::string_view, Stack& s) {
  const Expr right = s.pop();
  s.values.back() = apply(kOp, s.values.back(), right);
}

template <class Rule>
struct Action {
  template <class Input>
  static void apply(const Input& input, Stack& stack) {
    if constexpr (requires { act(On<Rule>(), input.string_view(), stack); })
      act(On<Rule>(), input.string_view(), stack);
  }
};

}  // namespace

Expr parse(std::string_view formula, const Symbols& symbols) {
  if (formula.size() > limits::kExpressionLength)
    throw InputError(text("an expression of {} characters is longer than the limit of {}", formula.size(),
                          limits::kExpressionLength));
  Stack stack{formula, symbols};
  peg::parse<Formula, Action>(peg::memory_input<peg::tracking_mode::lazy>(formula, ""), stack);
  return stack.pop();
}

bool is_symbol_name(std::string_view name) {
  return name != "pi" && peg::parse<peg::seq<peg::identifier, peg::eof>>(peg::memory_input<>(name, ""));
}

}  // namespace hjb
