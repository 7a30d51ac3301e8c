#include "hjb/output/export/export.hpp"

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/expression/print.hpp"

namespace hjb {

void export_policy(const Policy& policy, const Path& path) {
  const std::string name = path.stem();
  if (path.extension() != ".h" || !is_symbol_name(name)) throw InputError("name a file such as controller.h");
  if (!policy.rejection.empty()) throw Refusal("this policy failed its checks: " + policy.rejection);
  const Syntax c{
      [](const Node& node) {
        if (node.op == Op::input) return text("x[{}]", node.operands[0]);
        return std::isinf(node.value) ? text("({}HUGE_VAL)", node.value < 0 ? "-" : "") : text("({:#})", node.value);
      },
      [](const std::string& name, const std::string& value) { return text("  const double {} = {};", name, value); },
      [](int output, const std::string& value) { return text("  u[{}] = {};", output, value); }};
  write_file(path, text("#include <math.h>\n\nstatic inline void {}(const double x[], double u[]) {{\n{}}}\n", name,
                        print(guarded_controller(policy), c)));
}

}  // namespace hjb
