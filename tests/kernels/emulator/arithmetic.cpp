// The instructions that compute a register from other registers.
#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ptx.hpp"

namespace hjb::emulator {
namespace {

using Opcode = std::vector<std::string>;

bool has(const Opcode& opcode, const char* part) { return std::ranges::count(opcode, part) > 0; }

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, Word, std::uint32_t>;

template <class T>
T from_word(Word word) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<Bits<T>>(word));
  } else {
    return static_cast<T>(word);
  }
}

template <class T>
Word to_word(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Bits<T>>(value);
  } else {
    return static_cast<Word>(value);
  }
}

/// One lane's operands in the instruction's type, and as they are, for those that have another type.
template <class T>
struct Operands {
  T a, b, c;
  Word raw_b, raw_c, raw_d;
};

template <class T, class Formula>
Arithmetic in_each_lane(Formula) {
  return [](const Word* a, const Word* b, const Word* c, const Word* d, Word* result) {
#pragma GCC ivdep
    for (int k = 0; k < kWarp; ++k)
      result[k] =
          to_word(Formula()(Operands<T>{from_word<T>(a[k]), from_word<T>(b[k]), from_word<T>(c[k]), b[k], c[k], d[k]}));
  };
}

#define FORMULA(value) in_each_lane<T>([](Operands<T> x) { return value; })

/// Calls `find` with a value of the named type.
Arithmetic with_type(const std::string& type, auto find) {
  if (type == "f64") return find(double{});
  if (type == "f32") return find(float{});
  if (type == "s64") return find(std::int64_t{});
  if (type == "s32") return find(std::int32_t{});
  if (type == "s16") return find(std::int16_t{});
  if (type == "u64" || type == "b64") return find(std::uint64_t{});
  if (type == "u32" || type == "b32") return find(std::uint32_t{});
  if (type == "u16" || type == "b16") return find(std::uint16_t{});
  return nullptr;
}

/// A comparison that ends in u also holds where an operand is NaN.
template <class T>
Arithmetic comparison(const std::string& name) {
  if (name == "eq") return FORMULA(x.a == x.b);
  if (name == "ne") return FORMULA(x.a < x.b || x.a > x.b);
  if (name == "lt" || name == "lo") return FORMULA(x.a < x.b);
  if (name == "le" || name == "ls") return FORMULA(x.a <= x.b);
  if (name == "gt" || name == "hi") return FORMULA(x.a > x.b);
  if (name == "ge" || name == "hs") return FORMULA(x.a >= x.b);
  if constexpr (std::is_floating_point_v<T>) {
    if (name == "equ") return FORMULA(!(x.a < x.b || x.a > x.b));
    if (name == "neu") return FORMULA(x.a != x.b);
    if (name == "ltu") return FORMULA(!(x.a >= x.b));
    if (name == "leu") return FORMULA(!(x.a > x.b));
    if (name == "gtu") return FORMULA(!(x.a <= x.b));
    if (name == "geu") return FORMULA(!(x.a < x.b));
    if (name == "nan") return FORMULA(std::isunordered(x.a, x.b));
    if (name == "num") return FORMULA(!std::isunordered(x.a, x.b));
  }
  return nullptr;
}

/// From floating point to an integer saturates, and takes NaN to 0.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    if (value <= static_cast<From>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
  }
  return static_cast<To>(value);
}

template <class T>
Arithmetic conversion(const Opcode& opcode) {
  return with_type(opcode[opcode.size() - 2], [&]<class To>(To) -> Arithmetic {
    if constexpr (std::is_floating_point_v<T>) {
      if (has(opcode, "rni")) return FORMULA(convert<To>(std::rint(x.a)));
      if (has(opcode, "rzi")) return FORMULA(convert<To>(std::trunc(x.a)));
    }
    return opcode.size() == 3 || opcode[1] == "rn" ? FORMULA(convert<To>(x.a)) : nullptr;
  });
}

/// Approximate instructions are exact here, and every rounding is to nearest.
template <class T>
Arithmetic floating(const std::string& name) {
  if (name == "mul") return FORMULA(x.a * x.b);
  if (name == "div") return FORMULA(x.a / x.b);
  if (name == "fma") return FORMULA(std::fma(x.a, x.b, x.c));
  if (name == "min") return FORMULA(std::fmin(x.a, x.b));
  if (name == "max") return FORMULA(std::fmax(x.a, x.b));
  if (name == "copysign") return FORMULA(std::copysign(x.b, x.a));
  if (name == "abs") return FORMULA(std::abs(x.a));
  if (name == "sqrt") return FORMULA(std::sqrt(x.a));
  if (name == "rcp") return FORMULA(1 / x.a);
  if (name == "rsqrt") return FORMULA(1 / std::sqrt(x.a));
  if (name == "ex2") return FORMULA(std::exp2(x.a));
  return nullptr;
}

Word low_bits(Word count) { return count >= 64 ? ~Word{0} : (Word{1} << count) - 1; }

template <class T>
T shift_left(T value, Word count) {
  return static_cast<std::uint32_t>(count) >= 8 * sizeof(T) ? 0 : static_cast<T>(to_word(value) << count % 64);
}

template <class T>
T shift_right(T value, Word count) {
  constexpr unsigned kBits = 8 * sizeof(T);
  return static_cast<std::uint32_t>(count) >= kBits ? value >> (kBits - 1) >> 1 : value >> count % 64;
}

template <class T>
T insert_field(T field, T base, Word place, Word length) {
  const auto mask = shift_left(static_cast<T>(low_bits(length % 256)), place % 256);
  return (base & ~mask) | (shift_left(field, place % 256) & mask);
}

template <class T>
T extract_field(T value, Word place, Word length) {
  constexpr Word kBits = 8 * sizeof(T);
  const Word end = std::min(place % 256 + length % 256, kBits);
  return length % 256 == 0 ? 0 : shift_right(shift_left(value, kBits - end), kBits - end + place % 256);
}

template <class T>
Arithmetic integer(const Opcode& opcode) {
  using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, Word>;
  using Widest = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
  const std::string& name = opcode[0];
  if (name == "mul" || name == "mad") {  // a missing operand is 0
    if (has(opcode, "wide")) return FORMULA(to_word(Wide{x.a} * x.b) + x.raw_c);
    if (has(opcode, "hi")) return FORMULA(static_cast<T>((Widest{x.a} * x.b >> 8 * sizeof(T)) + x.c));
    return FORMULA(static_cast<T>(Wide{x.a} * x.b + x.c));
  }
  if (name == "div") return FORMULA(x.b == 0 ? 0 : x.a / x.b);
  if (name == "rem") return FORMULA(x.b == 0 ? 0 : x.a % x.b);
  if (name == "min") return FORMULA(T{std::min(x.a, x.b)});
  if (name == "max") return FORMULA(T{std::max(x.a, x.b)});
  if (name == "abs") return FORMULA(x.a > 0 ? x.a : -x.a);
  if (name == "and") return FORMULA(x.a & x.b);
  if (name == "or") return FORMULA(x.a | x.b);
  if (name == "xor") return FORMULA(x.a ^ x.b);
  if (name == "not") return FORMULA(~x.a);
  if (name == "shl") return FORMULA(shift_left(x.a, x.raw_b));
  if (name == "shr") return FORMULA(shift_right(x.a, x.raw_b));
  if (name == "bfi") return FORMULA(insert_field(x.a, x.b, x.raw_c, x.raw_d));
  if (name == "bfe") return FORMULA(extract_field(x.a, x.raw_b, x.raw_c));
  if (name == "clz") return FORMULA(std::countl_zero(static_cast<std::make_unsigned_t<T>>(x.a)));
  return nullptr;
}

template <class T>
Arithmetic of_type(const Opcode& opcode) {
  const std::string& name = opcode[0];
  if (name == "mov") return FORMULA(x.a);
  if (name == "add") return FORMULA(x.a + x.b);
  if (name == "sub") return FORMULA(x.a - x.b);
  if (name == "neg") return FORMULA(-x.a);
  if (name == "selp") return FORMULA(x.raw_c != 0 ? x.a : x.b);
  if (name == "setp") return opcode.size() == 3 ? comparison<T>(opcode[1]) : nullptr;
  if (name == "cvt") return conversion<T>(opcode);
  if constexpr (std::is_floating_point_v<T>) {
    return floating<T>(name);
  } else {
    return integer<T>(opcode);
  }
}

Arithmetic of_predicates(const std::string& name) {
  using T = bool;
  if (name == "mov") return FORMULA(x.a);
  if (name == "not") return FORMULA(!x.a);
  if (name == "and") return FORMULA(x.a && x.b);
  if (name == "or") return FORMULA(x.a || x.b);
  return name == "xor" ? FORMULA(x.a != x.b) : nullptr;
}

}  // namespace

Arithmetic find_arithmetic(const Opcode& opcode) {
  if (opcode.back() == "pred") return of_predicates(opcode[0]);
  return with_type(opcode.back(), [&]<class T>(T) { return of_type<T>(opcode); });
}

}  // namespace hjb::emulator
