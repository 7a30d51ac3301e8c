#include "hjb/backend/cpu/machine_code.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#if defined(__x86_64__) && __has_include(<xbyak/xbyak.h>)
#define HJB_XBYAK
#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>
#endif

namespace hjb::cpu {

using namespace lowered;

bool suits_machine_code(const Step& step) {
  constexpr size_t kLongestSum = 24;
  constexpr std::array kOperations{Op::divide, Op::less, Op::select, Op::round, Op::abs, Op::sqrt};
  if (step.kind == Step::Kind::operation) return std::ranges::count(kOperations, step.op) > 0;
  return step.kind == Step::Kind::sum && step.terms.size() <= kLongestSum;
}

#ifdef HJB_XBYAK

namespace {

constexpr int kRegisters = 16;
constexpr int kVectorBytes = 32;
constexpr int kNever = INT_MAX;
constexpr int kNoRegister = -1;

/// One AVX2 instruction on values, before they have registers.
struct Primitive {
  enum class Kind {
    copy,
    add,
    subtract,
    multiply,
    divide,
    add_product,       // a * b + c
    subtract_product,  // c - a * b
    less_mask,
    unequal_mask,
    bit_and,
    blend,  // b where the mask c is set, else a
    round,
    sqrt,
  };

  Kind kind;
  int result;
  std::array<int, 3> operands;
  std::array<int, 3> next_uses{};  // the primitive of this routine that next reads each operand
  int first_use = kNever;          // of the result
};

/// The values of a schedule, then the constants that machine code needs, then partial results.
class Values {
 public:
  static constexpr std::array kConstants{0.0, 1.0, std::bit_cast<double>(~std::uint64_t{0} >> 1)};

  explicit Values(const Schedule& schedule)
      : places_(schedule.places), last_reader_(places_.size()), is_mask_(places_.size()), count_(first_partial()) {
    for (const Step& step : schedule.steps) {
      if (step.op == Op::less) is_mask_[step.results[0]] = !is_output(step.results[0]);
      for_each_operand(step, [&](int value) { last_reader_[value] = &step; });
      for (size_t k = step.op == Op::select ? 1 : 0; k < step.terms.size(); ++k) {
        is_mask_[step.terms[k].a] = false;
        if (step.terms[k].b != kNoValue) is_mask_[step.terms[k].b] = false;
      }
    }
  }

  int zero() const { return static_cast<int>(places_.size()); }
  int one() const { return zero() + 1; }
  int all_but_sign() const { return zero() + 2; }
  int add_partial() { return count_++; }
  int count() const { return count_; }

  bool is_partial(int value) const { return value >= first_partial(); }
  bool is_constant(int value) const { return value >= zero() && !is_partial(value); }
  bool is_output(int value) const { return value < zero() && places_[value].kind == Place::Kind::output; }
  /// A comparison that only selects read stays a mask, and never becomes 0 or 1.
  bool is_mask(int value) const { return is_mask_[value]; }
  bool is_read_after(int value, const Step& step) const { return value < zero() && last_reader_[value] > &step; }
  Place place(int value) const { return places_[value]; }

 private:
  int first_partial() const { return zero() + static_cast<int>(kConstants.size()); }

  const std::vector<Place>& places_;
  std::vector<const Step*> last_reader_;
  std::vector<bool> is_mask_;
  int count_;
};

/// Breaks steps into primitives.
class Expander {
 public:
  explicit Expander(Values& values) : values_(values) {}

  std::vector<Primitive>& expand(std::span<const Step> steps) {
    list_.clear();
    for (const Step& step : steps) {
      const size_t before = list_.size();
      const int value = step.kind == Step::Kind::sum ? sum(step.terms) : operation(step);
      if (list_.size() == before) add(Kind::copy, value);
      list_.back().result = step.results[0];
    }
    find_next_uses();
    return list_;
  }

 private:
  using Kind = Primitive::Kind;

  int add(Kind kind, int a, int b = kNoValue, int c = kNoValue) {
    list_.push_back({kind, values_.add_partial(), {a, b, c}});
    return list_.back().result;
  }

  int operation(const Step& step) {
    const int a = step.terms[0].a;
    const int b = step.terms.size() > 1 ? step.terms[1].a : kNoValue;
    switch (step.op) {
      case Op::divide: return add(Kind::divide, a, b);
      case Op::round: return add(Kind::round, a);
      case Op::sqrt: return add(Kind::sqrt, a);
      case Op::abs: return add(Kind::bit_and, a, values_.all_but_sign());
      case Op::less: {
        const int mask = add(Kind::less_mask, a, b);
        return values_.is_mask(step.results[0]) ? mask : add(Kind::bit_and, mask, values_.one());
      }
      default: {
        const int mask = values_.is_mask(a) ? a : add(Kind::unequal_mask, a, values_.zero());
        return add(Kind::blend, step.terms[2].a, b, mask);
      }
    }
  }

  /// `total` may be kNoValue.
  int accumulate(int total, const Term& term) {
    const bool is_product = term.b != kNoValue;
    if (total == kNoValue && !term.negative) return is_product ? add(Kind::multiply, term.a, term.b) : term.a;
    if (total == kNoValue) total = values_.zero();
    if (is_product) return add(term.negative ? Kind::subtract_product : Kind::add_product, term.a, term.b, total);
    return add(term.negative ? Kind::subtract : Kind::add, total, term.a);
  }

  /// Starts from a term that needs no instruction, if there is one. A long sum is two chains, to hide their latency.
  int sum(const std::vector<Term>& terms) {
    constexpr size_t kLongestChain = 7;
    const auto plain = std::ranges::find_if(terms, [](const Term& t) { return t.b == kNoValue && !t.negative; });
    std::array totals{plain == terms.end() ? kNoValue : plain->a, kNoValue};
    const size_t chains = terms.size() > kLongestChain ? 2 : 1;
    for (auto term = terms.begin(); term != terms.end(); ++term) {
      int& total = totals[(term - terms.begin()) % chains];
      if (term != plain) total = accumulate(total, *term);
    }
    return chains == 1 ? totals[0] : add(Kind::add, totals[0], totals[1]);
  }

  void find_next_uses() {
    next_use_.resize(values_.count(), kNever);
    for (int k = static_cast<int>(list_.size()) - 1; k >= 0; --k) {
      Primitive& primitive = list_[k];
      primitive.first_use = next_use_[primitive.result];
      for (int j = 0; j < 3; ++j)
        if (primitive.operands[j] != kNoValue) primitive.next_uses[j] = next_use_[primitive.operands[j]];
      for (const int operand : primitive.operands)
        if (operand != kNoValue) next_use_[operand] = k;
    }
    for (const Primitive& primitive : list_)
      for (const int operand : primitive.operands)
        if (operand != kNoValue) next_use_[operand] = kNever;
  }

  Values& values_;
  std::vector<Primitive> list_;
  std::vector<int> next_use_;  // by value; kNever between calls
};

/// Writes routines. Each is a loop over vectors of lanes, so its instructions are decoded once for all of them.
/// A register is taken from the value that is next read the latest (Belady's rule).
class Assembler {
 public:
  Assembler(Xbyak::CodeGenerator& code, const Values& values) : code_(code), values_(values) {
    code_.L(constants_);
    for (const double constant : Values::kConstants)
      for (int copy = 0; copy < MachineCode::kCopies; ++copy) code_.dq(std::bit_cast<std::uint64_t>(constant));
  }

  /// In the System V convention, a Routine's arguments arrive in rdi, rsi, rdx and rcx.
  Routine write(const std::vector<Primitive>& primitives, const Step& last_step) {
    last_step_ = &last_step;
    code_.align(kVectorBytes);
    const auto routine = code_.getCurr<Routine>();
    const std::uint8_t* const loop = code_.getCurr();
    for (const Primitive& primitive : primitives) write(primitive);
    code_.add(code_.rdi, kVectorBytes);
    code_.add(code_.rsi, kVectorBytes);
    code_.sub(code_.rcx, kVectorBytes / sizeof(double));
    code_.jg(loop);
    code_.ret();
    return routine;
  }

 private:
  using Kind = Primitive::Kind;
  using Ymm = Xbyak::Ymm;

  struct Register {
    int value = kNoValue;
    int next_use = kNever;
    bool is_stored = true;
  };

  Xbyak::Address address(int value) const {
    constexpr size_t kSlotBytes = kLanes * sizeof(double);
    if (values_.is_constant(value)) return code_.ptr[code_.rip + constants_ + (value - values_.zero()) * kVectorBytes];
    const auto [kind, number] = values_.place(value);
    if (kind == Place::Kind::scalar) return code_.ptr[code_.rdx + number * size_t{kVectorBytes}];
    return code_.ptr[(kind == Place::Kind::slot ? code_.rdi : code_.rsi) + number * kSlotBytes];
  }

  int find(int value) const {
    for (int number = 0; number < kRegisters; ++number)
      if (registers_[number].value == value) return number;
    return kNoRegister;
  }

  /// The register that is needed the latest. Partial results have no slot to go to, and are read within two primitives.
  int least_needed() const {
    int best = 0;
    for (int number = 1; number < kRegisters; ++number)
      if (registers_[number].next_use > registers_[best].next_use) best = number;
    return best;
  }

  int take_register(int value) {
    const int number = least_needed();
    if (!registers_[number].is_stored) code_.vmovapd(address(registers_[number].value), Ymm(number));
    registers_[number] = {value, kInUse};
    return number;
  }

  Ymm load(int value) {
    if (const int number = find(value); number != kNoRegister) return Ymm(number);
    const Ymm loaded(take_register(value));
    code_.vmovapd(loaded, address(value));
    return loaded;
  }

  /// Frees the registers of operands that this routine does not read again.
  void release_operands(const Primitive& primitive) {
    for (int k = 0; k < 3 && primitive.operands[k] != kNoValue; ++k) {
      const int number = find(primitive.operands[k]);
      if (number == kNoRegister) continue;
      registers_[number].next_use = primitive.next_uses[k];
      if (primitive.next_uses[k] == kNever) registers_[number] = {};
    }
  }

  /// A register that starts as the addend, and that the primitive may overwrite.
  Ymm take_addend(const Primitive& primitive) {
    const int addend = primitive.operands[2];
    const int holder = find(addend);
    if (holder != kNoRegister && primitive.next_uses[2] == kNever) return Ymm(holder);
    const Ymm copy(take_register(primitive.result));
    if (holder == kNoRegister) {
      code_.vmovapd(copy, address(addend));
    } else {
      code_.vmovapd(copy, Ymm(holder));
    }
    return copy;
  }

  void write(Primitive primitive) {
    auto& [a, b, c] = primitive.operands;
    for (int k = 0; k < 3 && primitive.operands[k] != kNoValue; ++k)
      if (const int number = find(primitive.operands[k]); number != kNoRegister) registers_[number].next_use = kInUse;

    // An instruction can read b from memory. That suits the operand which is not in a register and is needed later.
    const bool is_fused = primitive.kind == Kind::add_product || primitive.kind == Kind::subtract_product;
    const bool commutes = is_fused || primitive.kind == Kind::add || primitive.kind == Kind::multiply;
    if (commutes && find(a) == kNoRegister &&
        (find(b) != kNoRegister || primitive.next_uses[0] > primitive.next_uses[1])) {
      std::swap(a, b);
      std::swap(primitive.next_uses[0], primitive.next_uses[1]);
    }
    const Ymm first = load(a);
    const Ymm mask = primitive.kind == Kind::blend ? load(c) : first;
    if (b != kNoValue && primitive.next_uses[1] < registers_[least_needed()].next_use) load(b);
    const int second = b == kNoValue ? first.getIdx() : find(b);

    Ymm result = is_fused ? take_addend(primitive) : first;
    release_operands(primitive);
    if (!is_fused) result = Ymm(take_register(primitive.result));
    if (second == kNoRegister) {
      encode(primitive.kind, result, first, address(b), mask);
    } else {
      encode(primitive.kind, result, first, Ymm(second), mask);
    }
    keep_result(primitive, result);
  }

  void keep_result(const Primitive& primitive, const Ymm& result) {
    const bool must_store = values_.is_output(primitive.result) || values_.is_read_after(primitive.result, *last_step_);
    if (must_store) code_.vmovapd(address(primitive.result), result);
    registers_[result.getIdx()] =
        primitive.first_use == kNever ? Register{} : Register{primitive.result, primitive.first_use, must_store};
  }

  void encode(Kind kind, const Ymm& result, const Ymm& a, const Xbyak::Operand& b, const Ymm& mask) {
    constexpr std::uint8_t kAsRint = 4;  // in the current rounding mode
    switch (kind) {
      case Kind::copy: return code_.vmovapd(result, a);
      case Kind::add: return code_.vaddpd(result, a, b);
      case Kind::subtract: return code_.vsubpd(result, a, b);
      case Kind::multiply: return code_.vmulpd(result, a, b);
      case Kind::divide: return code_.vdivpd(result, a, b);
      case Kind::add_product: return code_.vfmadd231pd(result, a, b);
      case Kind::subtract_product: return code_.vfnmadd231pd(result, a, b);
      case Kind::less_mask: return code_.vcmplt_oqpd(result, a, b);
      case Kind::unequal_mask: return code_.vcmpneqpd(result, a, b);
      case Kind::bit_and: return code_.vandpd(result, a, b);
      case Kind::blend: return code_.vblendvpd(result, a, b, mask);
      case Kind::round: return code_.vroundpd(result, a, kAsRint);
      case Kind::sqrt: return code_.vsqrtpd(result, a);
    }
  }

  static constexpr int kInUse = -1;  // as a next use: by the primitive that is being written

  Xbyak::CodeGenerator& code_;
  const Values& values_;
  mutable Xbyak::Label constants_;
  const Step* last_step_ = nullptr;
  std::array<Register, kRegisters> registers_;  // all free between routines
};

/// A bound: a term takes at most two primitives, each with its loads and stores. Unused pages are never touched.
size_t most_code_bytes(const std::vector<std::span<const Step>>& stretches) {
  constexpr size_t kTermBytes = 200, kRoutineBytes = 100, kPageBytes = 4096;
  size_t bytes = kPageBytes;
  for (const std::span<const Step> steps : stretches) {
    bytes += kRoutineBytes;
    for (const Step& step : steps) bytes += kTermBytes * step.terms.size();
  }
  return bytes;
}

}  // namespace

bool can_make_machine_code() {
  static const bool is_allowed = Xbyak::CodeGenerator(1, Xbyak::DontSetProtectRWE).setProtectModeRE(false);
  return is_allowed;
}

MachineCode make_machine_code(const Schedule& schedule, const std::vector<std::span<const Step>>& stretches) {
  if (stretches.empty()) return {};
  const auto code = std::make_shared<Xbyak::CodeGenerator>(most_code_bytes(stretches), Xbyak::DontSetProtectRWE);
  MachineCode made{code};
  Values values(schedule);
  Expander expander(values);
  Assembler assembler(*code, values);
  for (const std::span<const Step> steps : stretches)
    made.routines.push_back(assembler.write(expander.expand(steps), steps.back()));
  code->setProtectModeRE();
  return made;
}

#else

bool can_make_machine_code() { return false; }

MachineCode make_machine_code(const Schedule&, const std::vector<std::span<const Step>>&) { return {}; }

#endif

}  // namespace hjb::cpu
