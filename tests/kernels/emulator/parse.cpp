// From the text of PTX to a Module.
#include <algorithm>
#include <cctype>
#include <cstring>
#include <utility>

#include "ptx.hpp"

namespace hjb::emulator {
namespace {

using Names = std::vector<std::string>;

/// Words, which may hold dots, and single marks. Comments and commas are dropped.
class Tokens {
 public:
  explicit Tokens(const std::string& ptx) {
    const auto in_word = [](char c) {
      return std::isalnum(c) != 0 || (c != '\0' && std::strchr("_.$%-", c) != nullptr);
    };
    for (size_t at = 0; at < ptx.size();) {
      size_t end = at + 1;
      if (ptx.compare(at, 2, "//") == 0) {
        end = ptx.find('\n', at);
      } else if (std::isspace(ptx[at]) == 0 && ptx[at] != ',') {
        while (in_word(ptx[at]) && in_word(ptx[end])) ++end;
        list_.push_back(ptx.substr(at, end - at));
      }
      at = end;
    }
  }

  bool are_left() const { return next_ < list_.size(); }
  const std::string& peek() const { return list_.at(next_); }
  const std::string& take() { return list_.at(next_++); }

  bool accept(const char* token) {
    const bool is_next = peek() == token;
    if (is_next) ++next_;
    return is_next;
  }

  Names until(const char* last) {
    Names taken;
    while (!accept(last)) taken.push_back(take());
    return taken;
  }

 private:
  Names list_;
  size_t next_ = 0;
};

Names cut_at_dots(const std::string& opcode) {
  Names parts(1);
  for (const char c : opcode) {
    if (c == '.') {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

bool has(const Names& opcode, const char* part) { return std::ranges::count(opcode, part) > 0; }
bool is_number(const std::string& token) { return std::isdigit(token[0]) != 0 || token[0] == '-'; }

/// The bits of a literal. 0d and 0f begin those of a floating-point number.
Word literal(const std::string& token) {
  const bool is_floating = token.size() > 2 && token[0] == '0' && std::strchr("dDfF", token[1]) != nullptr;
  return is_floating ? std::stoull(token.substr(2), nullptr, 16) : std::stoull(token, nullptr, 0);
}

/// Of a type such as "f64" or ".b8".
int type_bytes(const std::string& type) { return std::stoi(type.substr(type.find_first_of("123456789"))) / 8; }

Space space_of(const Names& opcode) {
  if (has(opcode, "global") || has(opcode, "const")) return Space::global;
  if (has(opcode, "local") || has(opcode, "param")) return Space::local;
  return has(opcode, "shared") ? Space::shared : Space::generic;
}

class Parser {
 public:
  Parser(const std::string& ptx, Module& module) : tokens_(ptx), module_(module) {}

  void parse() {
    while (tokens_.are_left()) {
      const std::string& word = tokens_.take();
      if (word == ".global" || word == ".const") global_variable();
      if (word == ".shared") dynamic_shared_memory();
      if (word == ".entry" || word == ".func") function();
    }
  }

 private:
  using Kind = Instruction::Kind;

  struct Declaration {
    std::string name;
    size_t element_bytes = 0, bytes = 0;
  };

  // ---- Declarations. ----

  /// What follows a state space, such as `.align 8 .b8 name[16]`.
  Declaration declaration() {
    Declaration found;
    while (tokens_.peek()[0] == '.') {
      const std::string& attribute = tokens_.take();
      if (attribute == ".align") {
        tokens_.take();
      } else if (std::isdigit(attribute.back()) != 0) {
        found.element_bytes = type_bytes(attribute);
      }
    }
    found.name = tokens_.take();
    const Names count = tokens_.accept("[") ? tokens_.until("]") : Names{"1"};
    found.bytes = count.empty() ? 0 : found.element_bytes * literal(count[0]);
    return found;
  }

  void global_variable() {
    const auto [name, element_bytes, bytes] = declaration();
    auto* const memory = static_cast<char*>(std::memset(allocate(bytes), 0, bytes));
    module_.global_memory.emplace_back(memory, release);
    for (char* next = memory; const std::string& token : tokens_.until(";")) {
      if (!is_number(token)) continue;
      const Word value = literal(token);
      std::memcpy(next, &value, element_bytes);
      next += element_bytes;
    }
    variables_[name] = module_.globals[name] = {reinterpret_cast<Word>(memory), bytes};
  }

  void dynamic_shared_memory() {
    const Declaration shared = declaration();
    REQUIRE(shared.bytes == 0);
    variables_[shared.name] = {};
  }

  Variable local_variable() {
    const Declaration local = declaration();
    const Variable variable{module_.local_bytes, local.bytes};
    module_.local_bytes += (local.bytes + 15) / 16 * 16;
    return variables_[local.name] = variable;
  }

  std::vector<Variable> parameter_list() {
    std::vector<Variable> list;
    if (!tokens_.accept("(")) return list;
    while (tokens_.accept(".param")) list.push_back(local_variable());
    REQUIRE(tokens_.accept(")"));
    return list;
  }

  void function() {
    const std::vector<Variable> results = parameter_list();
    Function& function = module_.functions[tokens_.take()];
    function.results = results;
    function.parameters = parameter_list();
    while (!tokens_.accept("{")) {
      if (tokens_.accept(";")) return;
      if (tokens_.take() == ".maxntid") function.most_threads = literal(tokens_.take());
    }
    function.entry = static_cast<int>(module_.code.size());
    body();
  }

  void body() {
    registers_ = {
        {"%tid.x", kThreadIndex}, {"%ctaid.x", kBlockIndex}, {"%ntid.x", kBlockSize}, {"%nctaid.x", kGridSize}};
    std::map<std::string, int> labels;
    for (int depth = 1; depth > 0;) {
      const std::string& word = tokens_.take();
      if (word == "{" || word == "}") {
        depth += word == "{" ? 1 : -1;
      } else if (word == ".reg") {
        declare_registers();
      } else if (word == ".pragma") {
        tokens_.until(";");
      } else if (word == ".local" || word == ".param") {
        local_variable();
        tokens_.until(";");
      } else if (tokens_.accept(":")) {
        labels[word] = static_cast<int>(module_.code.size());
      } else {
        statement(word);
      }
    }
    guard_ = {};
    add(Kind::end);
    for (const auto& [branch, label] : std::exchange(branches_, {})) module_.code[branch].target = labels.at(label);
  }

  /// Such as `.b32 %r<5>, carry;`. A name that an inner block declares again keeps its register.
  void declare_registers() {
    tokens_.take();
    const auto declare = [&](const std::string& name) {
      if (registers_.try_emplace(name, module_.registers).second) ++module_.registers;
    };
    while (!tokens_.accept(";")) {
      const std::string& name = tokens_.take();
      const Word count = tokens_.accept("<") ? literal(tokens_.until(">")[0]) : 0;
      if (count == 0) declare(name);
      for (Word number = 0; number < count; ++number) declare(name + std::to_string(number));
    }
  }

  // ---- Operands. ----

  int constant(Word value) {
    const auto [entry, is_new] = module_.constants.try_emplace(value, module_.registers);
    if (is_new) ++module_.registers;
    return entry->second;
  }

  int register_of(const std::string& token) {
    if (is_number(token)) return constant(literal(token));
    if (token == "_") return module_.registers++;
    if (const auto known = registers_.find(token); known != registers_.end()) return known->second;
    if (!variables_.contains(token)) fail("unknown operand " + token);
    return constant(variables_[token].address);
  }

  /// One register, or those of a vector in braces.
  std::vector<int> operand() {
    std::vector<int> registers;
    for (const std::string& token : tokens_.accept("{") ? tokens_.until("}") : Names{tokens_.take()})
      registers.push_back(register_of(token));
    return registers;
  }

  std::vector<Variable> variable_list() {
    std::vector<Variable> list;
    if (tokens_.accept("("))
      for (const std::string& name : tokens_.until(")")) list.push_back(variables_.at(name));
    return list;
  }

  // ---- Instructions. ----

  Instruction& add(Kind kind) { return module_.code.emplace_back(Instruction{kind, guard_.number, guard_.is_negated}); }

  void compute(const std::string& opcode, int result, const std::vector<int>& operands) {
    Instruction& made = add(Kind::arithmetic);
    made.arithmetic = find_arithmetic(cut_at_dots(opcode));
    if (made.arithmetic == nullptr) fail("unknown instruction " + opcode);
    made.result = result;
    made.operands.fill(constant(0));
    std::ranges::copy(operands, made.operands.begin());
  }

  int temporary(const std::string& opcode, const std::vector<int>& operands) {
    const int result = module_.registers++;
    compute(opcode, result, operands);
    return result;
  }

  void statement(std::string opcode) {
    guard_ = {};
    if (opcode == "@") {
      guard_.is_negated = tokens_.accept("!");
      guard_.number = register_of(tokens_.take());
      opcode = tokens_.take();
    }
    const Names parts = cut_at_dots(opcode);
    if (parts[0] == "ld" || parts[0] == "st") {
      access(parts);
    } else if (parts[0] == "bra") {
      branches_.emplace_back(module_.code.size(), tokens_.take());
      add(Kind::branch);
    } else if (parts[0] == "ret") {
      add(Kind::end);
    } else if (opcode == "bar.sync") {
      REQUIRE(tokens_.accept("0"));
      add(Kind::barrier);
    } else if (parts[0] == "call") {
      call();
    } else if (parts[0] == "mma") {
      REQUIRE(opcode.ends_with(".row.col.f64.f64.f64.f64") && (has(parts, "m8n8k4") || has(parts, "m16n8k8")));
      add(Kind::mma).target = static_cast<int>(module_.fragments.size());
      module_.fragments.push_back({operand(), operand(), operand(), operand()});
    } else {
      arithmetic(opcode, parts);
    }
    REQUIRE(tokens_.accept(";"));
  }

  /// A vector is moved an element at a time, and its first element must have the alignment of the whole.
  void access(const Names& opcode) {
    const bool is_load = opcode[0] == "ld";
    std::vector<int> values = is_load ? operand() : std::vector<int>();
    REQUIRE(tokens_.accept("["));
    const Names address = tokens_.until("]");
    if (!is_load) values = operand();
    const int bytes = type_bytes(opcode.back());
    for (int k = 0; k < std::ssize(values); ++k) {
      Instruction& made = add(is_load ? Kind::load : Kind::store);
      made.result = values[k];
      made.operands = {register_of(address[0]), values[k]};
      made.space = space_of(opcode);
      made.bytes = bytes;
      made.alignment = k == 0 ? bytes * static_cast<int>(values.size()) : bytes;
      made.is_signed = opcode.back()[0] == 's';
      made.offset = (address.size() > 1 ? literal(address.back()) : 0) + Word{1} * k * bytes;
    }
  }

  void call() {
    Call made{.results = variable_list()};
    made.callee = &module_.functions.at(tokens_.take());
    made.arguments = variable_list();
    add(Kind::call).target = static_cast<int>(module_.calls.size());
    module_.calls.push_back(made);
  }

  void arithmetic(const std::string& opcode, const Names& parts) {
    const std::vector<int> results = operand();
    const bool packs = tokens_.peek() == "{";
    std::vector<int> operands;
    while (tokens_.peek() != ";")
      for (const int number : operand()) operands.push_back(number);

    if (packs || results.size() > 1) REQUIRE(opcode == "mov.b64" && results.size() + operands.size() == 3);
    if (packs) {
      compute("bfi.b64", results[0], {operands[1], operands[0], constant(32), constant(32)});
    } else if (results.size() > 1) {
      compute("mov.b32", results[0], operands);
      compute("shr.u64", results[1], {operands[0], constant(32)});
    } else if (parts[0] == "cvta") {
      const std::map<Space, Word> windows{
          {Space::global, 0}, {Space::shared, kSharedWindow}, {Space::local, kLocalWindow}};
      compute(has(parts, "to") ? "sub.u64" : "add.u64", results[0],
              {operands[0], constant(windows.at(space_of(parts)))});
    } else if (has(parts, "cc") || parts[0] == "addc" || parts[0] == "subc" || parts[0] == "madc") {
      with_carry(parts, results[0], operands);
    } else {
      compute(opcode, results[0], operands);
    }
  }

  /// 32-bit arithmetic, done in 64 bits so that bit 32 is the carry or the borrow.
  void with_carry(const Names& opcode, int result, std::vector<int> operands) {
    REQUIRE(opcode.back() == "u32");
    if (opcode[0].starts_with("mad"))
      operands = {temporary(has(opcode, "hi") ? "mul.hi.u32" : "mul.lo.u32", {operands[0], operands[1]}), operands[2]};
    const char* const combine = opcode[0].starts_with("sub") ? "sub.u64" : "add.u64";
    int total = temporary(combine, {temporary("mov.b32", {operands[0]}), temporary("mov.b32", {operands[1]})});
    if (opcode[0].ends_with('c')) total = temporary(combine, {total, carry_});
    compute("mov.b32", result, {total});
    if (has(opcode, "cc")) compute("bfe.u64", carry_, {total, constant(32), constant(1)});
  }

  struct Guard {
    int number = -1;
    bool is_negated = false;
  };

  Tokens tokens_;
  Module& module_;
  int carry_ = module_.registers++;
  std::map<std::string, Variable> variables_;
  std::map<std::string, int> registers_;                  // of this function
  std::vector<std::pair<size_t, std::string>> branches_;  // of this function, with their labels
  Guard guard_;                                           // of this statement
};

}  // namespace

std::unique_ptr<Module> parse_ptx(const std::string& ptx) {
  auto module = std::make_unique<Module>();
  Parser(ptx, *module).parse();
  return module;
}

}  // namespace hjb::emulator
