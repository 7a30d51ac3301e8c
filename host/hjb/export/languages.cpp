#include "hjb/export/languages.hpp"

#include "hjb/base/text.hpp"
#include "hjb/expression/print.hpp"

namespace hjb {
namespace {

/// How a language writes the body of a function. `element`, `define` and `store` are format strings.
struct Dialect {
  std::string element;  // of an array and an index
  int first_index;
  std::string define, store;  // of a name and a value
  std::string infinity, nan;
  std::function<std::string(Op)> pattern;
  bool float32 = false;
};

std::string literal(const Dialect& dialect, double exact) {
  const double value = dialect.float32 ? static_cast<float>(exact) : exact;
  if (std::isnan(value)) return dialect.nan;
  if (std::isinf(value)) return (value < 0 ? "-" : "") + dialect.infinity;
  return dialect.float32 ? text("{:#}f", static_cast<float>(value)) : text("{:#}", value);
}

std::vector<std::string> elements(const Dialect& dialect, std::string_view array, int count) {
  std::vector<std::string> names(count);
  for (int k = 0; k < count; ++k) names[k] = text(fmt::runtime(dialect.element), array, k + dialect.first_index);
  return names;
}

/// The stores come last, so that an output may overwrite an input.
std::string body(const Dialect& dialect, const Program& program, const std::vector<std::string>& inputs,
                 const std::vector<std::string>& outputs) {
  std::vector<std::string> stores(outputs.size());
  Syntax syntax{.pattern = dialect.pattern, .nested_length = 80};
  syntax.leaf = [&](const Node& node) {
    return node.op == Op::input ? inputs[node.operands[0]] : literal(dialect, node.value);
  };
  syntax.define = [&](const std::string& name, const std::string& value) {
    return text(fmt::runtime(dialect.define), name, value);
  };
  syntax.store = [&](int output, const std::string& value) {
    if (value != outputs[output]) stores[output] = text(fmt::runtime(dialect.store), outputs[output], value) + '\n';
    return std::string();
  };
  const std::string definitions = print(program, syntax);
  return definitions + join(stores, "");
}

std::string controller_body(const Dialect& dialect, const Program& program) {
  return body(dialect, program, elements(dialect, "x", program.inputs), elements(dialect, "u", program.width()));
}

std::string filter_body(const Dialect& dialect, const RateFilter& filter) {
  std::vector<std::string> outputs = elements(dialect, "x", filter.step.width() - filter.memory);
  std::ranges::move(elements(dialect, "memory", filter.memory), std::back_inserter(outputs));
  std::vector<std::string> inputs = outputs;
  inputs.emplace_back("period");
  return body(dialect, filter.step, inputs, outputs);
}

/// An operation as in C. If it is a call, the function's name is put through the format string `rename`.
std::string renamed(Op op, std::string_view rename) {
  const std::string_view pattern = c_pattern(op);
  const size_t call = pattern.find('(');
  if (call == std::string_view::npos) return std::string(pattern);
  return text(fmt::runtime(rename), pattern.substr(0, call)).append(pattern.substr(call));
}

constexpr std::string_view kCFile = R"(
#ifndef {0}_HJB_H
#define {0}_HJB_H

#include <math.h>

#if (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "{0}: fast math removes the guard against NaN. Add -fno-finite-math-only after it, or use /fp:precise."
#endif

enum {{ {0}_states = {2}, {0}_inputs = {3} }};

// The inputs u for the state x.
static inline void {0}(const {1} x[], {1} u[]) {{
{4}}}
{5}
#endif
)";

constexpr std::string_view kCFilter = R"(
// The logs' step, in seconds.
#define {0}_period {2}

// What the rate filter keeps between samples. All zeros starts it.
typedef struct {{
  {1} memory[{3}];
}} {0}_filter;

// Fills in the derived rates of x from its measured states. `period` is the time since the last call, in seconds.
//
//   static {0}_filter filter;
//   {0}_rates(&filter, x, {0}_period);
//   {0}(x, u);
static inline void {0}_rates({0}_filter* filter, {1} x[], {1} period) {{
  {1}* const memory = filter->memory;
{4}}}
)";

std::string c_source(const Listing& listing) {
  const auto& [name, float32, controller, filter] = listing;
  const std::string type = float32 ? "float" : "double", rename = float32 ? "{}f" : "{}";
  const Dialect c{.element = "{}[{}]",
                  .first_index = 0,
                  .define = "  const " + type + " {} = {};",
                  .store = "  {} = {};",
                  .infinity = float32 ? "HUGE_VALF" : "HUGE_VAL",
                  .nan = float32 ? "NAN" : "(double)NAN",
                  .pattern = [&](Op op) { return renamed(op, rename); },
                  .float32 = float32};
  return text(
      kCFile, name, type, controller.inputs, controller.width(), controller_body(c, controller),
      filter ? text(kCFilter, name, type, literal(c, filter->period), filter->memory, filter_body(c, *filter)) : "");
}

constexpr std::string_view kPythonFile = R"(
import numpy as np
import numpy.typing as npt


def _by_state(states: npt.ArrayLike) -> npt.NDArray[np.float64]:
    x = np.array(states, dtype=np.float64)
    if x.shape[-1:] != ({1},):
        raise ValueError(f"the last axis must hold {1} states, but the shape is {{x.shape}}")
    return x.T


@np.errstate(all="ignore")
def {0}(states: npt.ArrayLike) -> npt.NDArray[np.float64]:
    """The inputs, of shape (..., {2}), for states of shape (..., {1})."""
    x = _by_state(states)
    u = np.empty(({2}, *x.shape[1:]))
{3}    return u.T
{4})";

constexpr std::string_view kPythonFilter = R"(

class RateFilter:
    """Makes the derived rates, one sample at a time: rates = RateFilter(), then u = {0}(rates(x))."""

    def __init__(self) -> None:
        self._memory: list[npt.NDArray[np.float64] | np.float64] = [np.float64(0)] * {2}

    @np.errstate(all="ignore")
    def __call__(self, states: npt.ArrayLike, period: float = {1}) -> npt.NDArray[np.float64]:
        """A copy of the states with the rates filled in. `period` is the time since the last call, in seconds."""
        x, memory = _by_state(states), self._memory
{3}        return x.T
)";

std::string python_pattern(Op op) {
  switch (op) {
    case Op::less: return "1.0 * (a < b)";
    case Op::select: return "np.where(a, b, c)";
    case Op::pow: return "np.power(a, b)";
    case Op::asin:
    case Op::acos:
    case Op::atan:
    case Op::atan2: return "np.arc" + std::string(c_pattern(op).substr(1));
    default: return renamed(op, "np.{}");
  }
}

std::string python_source(const Listing& listing) {
  const auto indented = [](int spaces) {
    const std::string assignment = std::string(spaces, ' ') + "{} = {}";
    return Dialect{"{}[{}]", 0, assignment, assignment, "np.inf", "np.nan", python_pattern};
  };
  const auto& [name, float32, controller, filter] = listing;
  return text(
      kPythonFile, name, controller.inputs, controller.width(), controller_body(indented(4), controller),
      filter ? text(kPythonFilter, name, filter->period, filter->memory, filter_body(indented(8), *filter)) : "");
}

constexpr std::string_view kMatlabFunction = R"(%
% u = {0}(x) gives the inputs as a column.
function u = {0}(x)
  u = inputs_for(as_state(x));
end
)";

constexpr std::string_view kMatlabFunctionWithFilter = R"(%
% u = {0}(x) gives the inputs as a column.
% [u, memory, x] = {0}(x, memory, period) first fills in the derived rates of x. Start with memory = [].
% period is the time since the last call, in seconds; its default is the logs' step.
function [u, memory, x] = {0}(x, memory, period)
  x = as_state(x);
  if nargin < 3, period = {1}; end
  if nargin > 1, [x, memory] = with_rates(x, memory, double(period)); end
  u = inputs_for(x);
end

function [x, memory] = with_rates(x, memory, period)
  if isempty(memory), memory = zeros({2}, 1); end
{3}end
)";

constexpr std::string_view kMatlabRest = R"(
function u = inputs_for(x)
  u = zeros({1}, 1);
{2}end

function x = as_state(x)
  if numel(x) ~= {0}, error('x must hold {0} states'); end
  x = double(x(:));
end

function y = choose(condition, yes, no)
  if condition ~= 0, y = yes; else, y = no; end
end

function y = real_or_nan(y)
  if ~isreal(y), y = NaN; end
end

function y = round_to_even(x)
  y = round(x);
  if abs(y - x) == 0.5, y = 2 * round(x / 2); end
end
)";

std::string matlab_pattern(Op op) {
  switch (op) {
    case Op::less: return "double(a < b)";
    case Op::select: return "choose(a, b, c)";
    case Op::round: return "round_to_even(a)";
    case Op::abs: return "abs(a)";
    case Op::pow: return "real_or_nan(power(a, b))";
    case Op::sqrt:
    case Op::log:
    case Op::log1p:
    case Op::asin:
    case Op::acos: return text("real_or_nan({})", c_pattern(op));
    default: return std::string(c_pattern(op));
  }
}

std::string matlab_source(const Listing& listing) {
  const Dialect matlab{"{}({})", 1, "  {} = {};", "  {} = {};", "Inf", "NaN", matlab_pattern};
  const auto& [name, float32, controller, filter] = listing;
  const std::string entry =
      filter ? text(kMatlabFunctionWithFilter, name, filter->period, filter->memory, filter_body(matlab, *filter))
             : text(kMatlabFunction, name);
  return entry + text(kMatlabRest, controller.inputs, controller.width(), controller_body(matlab, controller));
}

// The keywords of C and C++, and what <math.h> declares or, in C++, brings along.
constexpr std::string_view kReservedInC =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int"
    " linux long main mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public"
    " register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std"
    " struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix"
    " unsigned using virtual void volatile wchar_t while xor xor_eq"
    " abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh double_t drem erf erfc exp exp10 exp2"
    " expm1 fabs fdim finite float_t floor fma fmax fmin fmod fpclassify frexp gamma hypot ilogb isfinite isgreater"
    " isgreaterequal isinf isless islessequal islessgreater isnan isnormal isunordered j0 j1 jn ldexp lgamma llrint"
    " llround log log10 log1p log2 logb lrint lround math_errhandling modf nan nearbyint nextafter nexttoward pow"
    " remainder remquo rint round scalb scalbln scalbn signbit signgam significand sin sincos sinh sqrt tan tanh"
    " tgamma trunc y0 y1 yn HUGE_VAL HUGE_VALF HUGE_VALL INFINITY M_E M_PI NAN NULL ";

// The keywords, and the names that the file uses.
constexpr std::string_view kReservedInPython =
    " False None True and as assert async await break class continue def del elif else except finally for from global"
    " if import in is lambda nonlocal not or pass raise return try while with yield"
    " RateFilter ValueError float list np npt numpy ";

constexpr std::string_view kReservedInMatlab =
    " break case catch classdef continue do else elseif end endfor endfunction endif endswitch endwhile for function"
    " global if otherwise parfor persistent return spmd switch try until while"
    " Inf NaN abs acos as_state asin atan atan2 choose cos cosh double error exp expm1 inputs_for isempty isreal log"
    " log1p memory nargin numel period power real_or_nan round round_to_even sin sinh sqrt tan tanh u with_rates x"
    " zeros ";

}  // namespace

const Language kC{"C", "//", kReservedInC, c_source};
const Language kPython{"Python", "#", kReservedInPython, python_source};
const Language kMatlab{"MATLAB", "%", kReservedInMatlab, matlab_source};

}  // namespace hjb
