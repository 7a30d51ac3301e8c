#include "hjb/export/languages.hpp"

#include <algorithm>
#include <cmath>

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

std::string law_body(const Dialect& dialect, const Program& program) {
  return body(dialect, program, elements(dialect, "x", program.inputs), elements(dialect, "u", program.width()));
}

std::string step_body(const Dialect& dialect, const Listing& listing) {
  std::vector<std::string> inputs, outputs;  // in the order of `step_program`
  const auto add = [&](std::vector<std::string>& names, std::string_view array, int count) {
    std::ranges::move(elements(dialect, array, count), std::back_inserter(names));
  };
  add(inputs, "cells", listing.memory);
  add(inputs, "y", listing.readings);
  add(inputs, "setpoints", listing.setpoints);
  add(inputs, "u", listing.inputs);
  add(outputs, "u", listing.inputs);
  add(outputs, "cells", listing.memory);
  return body(dialect, listing.step, inputs, outputs);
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

// The sizes of x, y, setpoints and u.
enum {{ {0}_states = {2}, {0}_readings = {3}, {0}_setpoints = {4}, {0}_inputs = {5} }};

// Seconds between calls. With 0, call it as often as you can.
#define {0}_period {6}

// What the controller keeps between calls. All zeros starts it.
typedef struct {{
  {1} cells[{7}];
}} {0}_memory;

// One period's work. On entry u is what was really applied in the last period, and on return what to apply now.
// NaN in y means no reading this time.
//
//   static {0}_memory memory;
//   {0}_step(&memory, y, setpoints, u);
static inline void {0}_step({0}_memory* memory, const {1} y[], const {1} setpoints[], {1} u[]) {{
  {1}* const cells = memory->cells;
  (void)cells;
  (void)y;
  (void)setpoints;
{8}}}
{9}
#endif
)";

constexpr std::string_view kCLaw = R"(
// The inputs u for the exact state x, at the nominal set point and with no load.
static inline void {0}(const {1} x[], {1} u[]) {{
{2}}}
)";

std::string c_source(const Listing& listing) {
  const std::string type = listing.float32 ? "float" : "double";
  const std::string rename = listing.float32 ? "{}f" : "{}";
  const Dialect c{.element = "{}[{}]",
                  .first_index = 0,
                  .define = "  const " + type + " {} = {};",
                  .store = "  {} = {};",
                  .infinity = listing.float32 ? "HUGE_VALF" : "HUGE_VAL",
                  .nan = listing.float32 ? "NAN" : "(double)NAN",
                  .pattern = [&](Op op) { return renamed(op, rename); },
                  .float32 = listing.float32};
  return text(kCFile, listing.name, type, listing.states, listing.readings, listing.setpoints, listing.inputs,
              literal(c, listing.period), std::max(1, listing.memory), step_body(c, listing),
              listing.law ? text(kCLaw, listing.name, type, law_body(c, *listing.law)) : "");
}

constexpr std::string_view kPythonFile = R"(
import numpy as np
import numpy.typing as npt

{0}_period = {1}  # seconds between calls


def {0}_memory() -> npt.NDArray[np.float64]:
    """What the controller keeps between calls, as it is before the first."""
    return np.zeros({2})


def _list(values: npt.ArrayLike, size: int, name: str) -> npt.NDArray[np.float64]:
    numbers = np.array(values, dtype=np.float64).ravel()
    if numbers.size != size:
        raise ValueError(f"{{name}} must hold {{size}} numbers, not {{numbers.size}}")
    return numbers


@np.errstate(all="ignore")
def {0}_step(
    memory: npt.NDArray[np.float64], y: npt.ArrayLike, setpoints: npt.ArrayLike = (), u: npt.ArrayLike | None = None
) -> npt.NDArray[np.float64]:
    """The inputs to apply now. `u` is what was really applied in the last period; by default, what was returned."""
    cells = _list(memory, {2}, "memory")
    y = _list(y, {3}, "y")
    setpoints = _list(setpoints, {4}, "setpoints")
    u = _list(np.full({5}, np.nan) if u is None else u, {5}, "u")
{6}    memory[:] = cells
    return u
{7})";

constexpr std::string_view kPythonLaw = R"(

@np.errstate(all="ignore")
def {0}(states: npt.ArrayLike) -> npt.NDArray[np.float64]:
    """The inputs, of shape (..., {2}), for exact states of shape (..., {1}), at the nominal set point."""
    x = np.array(states, dtype=np.float64).T
    if x.shape[:1] != ({1},):
        raise ValueError(f"the last axis must hold {1} states, but the shape is {{x.T.shape}}")
    u = np.empty(({2}, *x.shape[1:]))
{3}    return u.T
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
  const Dialect python{"{}[{}]", 0, "    {} = {}", "    {} = {}", "np.inf", "np.nan", python_pattern};
  return text(kPythonFile, listing.name, literal(python, listing.period), listing.memory, listing.readings,
              listing.setpoints, listing.inputs, step_body(python, listing),
              listing.law
                  ? text(kPythonLaw, listing.name, listing.states, listing.inputs, law_body(python, *listing.law))
                  : "");
}

constexpr std::string_view kMatlabFile = R"(%
% [u, memory] = {0}(y, memory, setpoints, u) is one period's work. Start with memory = [], and call it every {1} s.
% The last argument is what was really applied in the last period; by default, what was returned.
% u = {0}(x) gives the inputs for the exact state, at the nominal set point and with no load.
function [u, memory] = {0}(y, memory, setpoints, u)
  if nargin == 1
    u = inputs_for(as_list(y, {2}, 'x', 'states'));
    return
  end
  if isempty(memory), memory = zeros({3}, 1); end
  if nargin < 3 || {5} == 0, setpoints = []; end
  if nargin < 4, u = NaN({6}, 1); end
  [u, memory] = one_step(memory, as_list(y, {4}, 'y', 'readings'), as_list(setpoints, {5}, 'setpoints', 'numbers'), ...
                         as_list(u, {6}, 'u', 'inputs'));
end

function [u, cells] = one_step(cells, y, setpoints, u)
{7}end

function u = inputs_for(x)
  u = zeros({6}, 1);
{8}end

function list = as_list(list, count, name, noun)
  if numel(list) ~= count, error('%s must hold %d %s', name, count, noun); end
  list = double(list(:));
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
  const std::string no_law = "  error('this controller needs its memory: give a second argument');\n";
  return text(kMatlabFile, listing.name, listing.period, listing.states, listing.memory, listing.readings,
              listing.setpoints, listing.inputs, step_body(matlab, listing),
              listing.law ? law_body(matlab, *listing.law) : no_law);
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
    " ValueError int np npt numpy str ";

constexpr std::string_view kReservedInMatlab =
    " break case catch classdef continue do else elseif end endfor endfunction endif endswitch endwhile for function"
    " global if otherwise parfor persistent return spmd switch try until while"
    " Inf NaN abs acos as_list asin atan atan2 choose cos cosh double error exp expm1 inputs_for isempty isreal log"
    " log1p memory nargin numel one_step power real_or_nan round round_to_even setpoints sin sinh sqrt tan tanh u x y"
    " zeros ";

}  // namespace

const Language kC{"C", "//", kReservedInC, c_source};
const Language kPython{"Python", "#", kReservedInPython, python_source};
const Language kMatlab{"MATLAB", "%", kReservedInMatlab, matlab_source};

}  // namespace hjb
