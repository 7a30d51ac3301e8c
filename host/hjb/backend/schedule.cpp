#include "hjb/backend/schedule.hpp"

#include <algorithm>
#include <map>

namespace hjb::lowered {
namespace {

constexpr size_t kFewestMatrixColumns = 10;  // shorter sums keep their operands in registers anyway
constexpr size_t kReorderWindow = 128;       // steps; a longer one keeps more values alive than the L1 cache holds

int add_value(Schedule& schedule, Place place = {}) {
  schedule.places.push_back(place);
  return static_cast<int>(schedule.places.size()) - 1;
}

bool is_scalar(const Schedule& schedule, int value) { return schedule.places[value].kind == Place::Kind::scalar; }

/// Value k is node k. Places the inputs, and the nodes that are the same in every lane.
void place_inputs_and_scalars(const Program& program, Schedule& schedule) {
  for (Node node : program.nodes) {
    if (node.op == Op::input) {
      add_value(schedule, {Place::Kind::slot, node.operands[0]});
    } else if (std::ranges::all_of(node.arguments(), [&](int value) { return is_scalar(schedule, value); })) {
      for (int k = 0; k < arity(node.op); ++k) node.operands[k] = schedule.places[node.operands[k]].number;
      add_value(schedule, {Place::Kind::scalar, static_cast<int>(schedule.scalars.size())});
      schedule.scalars.push_back(node);
    } else {
      add_value(schedule);
    }
  }
}

class Fuser {
 public:
  Fuser(const Program& program, Schedule& schedule)
      : nodes_(program.nodes),
        schedule_(schedule),
        outputs_of_(nodes_.size()),
        uses_(nodes_.size()),
        fused_(nodes_.size()) {
    for (int k = 0; k < program.width(); ++k) outputs_of_[program.outputs[k]].push_back(k);
    for (const Node& node : nodes_)
      for (const int argument : node.arguments()) ++uses_[argument];
    for (const Node& node : nodes_)
      for (const int argument : node.arguments())
        fused_[argument] = is_sum(node) && uses_[argument] == 1 && outputs_of_[argument].empty() &&
                           is_sum_of_products(nodes_[argument]) && !is_scalar(schedule_, argument);
  }

  void add_steps() {
    for (int id = 0; id < std::ssize(nodes_); ++id)
      if (!fused_[id]) add_steps_of(id);
  }

 private:
  static bool is_sum(const Node& node) {
    return node.op == Op::add || node.op == Op::subtract || node.op == Op::negate;
  }
  static bool is_sum_of_products(const Node& node) { return is_sum(node) || node.op == Op::multiply; }

  void add_steps_of(int id) {
    const std::vector<int>& outputs = outputs_of_[id];
    if (nodes_[id].op != Op::input && !is_scalar(schedule_, id)) {
      schedule_.steps.push_back(is_sum_of_products(nodes_[id]) ? sum(id) : operation(id));
      if (uses_[id] == 0 && outputs.size() == 1) {
        schedule_.places[id] = {Place::Kind::output, outputs[0]};
        return;
      }
    }
    for (const int output : outputs)
      schedule_.steps.push_back(
          {Step::Kind::sum, Op::add, {add_value(schedule_, {Place::Kind::output, output})}, {{id}}});
  }

  Step operation(int id) const {
    Step step{Step::Kind::operation, nodes_[id].op, {id}};
    for (const int argument : nodes_[id].arguments()) step.terms.push_back({argument});
    return step;
  }

  Step sum(int root) {
    Step step{Step::Kind::sum, Op::add, {root}};
    pending_ = {{root}};
    while (!pending_.empty()) {
      const Term term = pending_.back();
      pending_.pop_back();
      const Node& node = nodes_[term.a];
      const auto [a, b, c] = node.operands;
      if (term.a != root && !fused_[term.a]) {
        step.terms.push_back(term);
      } else if (node.op == Op::multiply) {
        step.terms.push_back(is_scalar(schedule_, a) ? Term{b, a, term.negative} : Term{a, b, term.negative});
      } else if (node.op == Op::negate) {
        pending_.push_back({a, kNoValue, !term.negative});
      } else {
        pending_.push_back({b, kNoValue, term.negative != (node.op == Op::subtract)});
        pending_.push_back({a, kNoValue, term.negative});
      }
    }
    return step;
  }

  const std::vector<Node>& nodes_;
  Schedule& schedule_;
  std::vector<std::vector<int>> outputs_of_;
  std::vector<int> uses_;
  std::vector<bool> fused_;
  std::vector<Term> pending_;
};

bool is_weighted(const Schedule& schedule, const Term& term) {
  return term.b != kNoValue && is_scalar(schedule, term.b);
}

/// The long sums, in groups whose terms with a scalar weight read the same values.
std::vector<std::vector<size_t>> sums_of_the_same_values(const Schedule& schedule) {
  std::map<std::vector<int>, std::vector<size_t>> by_values;
  for (size_t k = 0; k < schedule.steps.size(); ++k) {
    if (schedule.steps[k].terms.size() < kFewestMatrixColumns) continue;
    std::vector<int> values;
    for (const Term& term : schedule.steps[k].terms)
      if (is_weighted(schedule, term)) values.push_back(term.a);
    std::ranges::sort(values);
    if (values.size() >= kFewestMatrixColumns) by_values[std::move(values)].push_back(k);
  }
  std::vector<std::vector<size_t>> groups;
  for (auto& [values, sums] : by_values)
    if (sums.size() > 1) groups.push_back(std::move(sums));
  return groups;
}

/// Moves the weighted terms of `sum` into a new row of `matrix`. A sum with nothing left to do loses its result.
void move_into_row(Schedule& schedule, Step& sum, Step& matrix) {
  const auto weighted =
      std::ranges::stable_partition(sum.terms, [&](const Term& term) { return !is_weighted(schedule, term); });
  std::ranges::stable_sort(weighted, {}, &Term::a);
  matrix.terms.insert(matrix.terms.end(), weighted.begin(), weighted.end());
  sum.terms.erase(weighted.begin(), weighted.end());
  if (sum.terms.empty() && schedule.places[sum.results[0]].kind == Place::Kind::slot) {
    matrix.results.push_back(sum.results[0]);
    sum.results.clear();
  } else {
    matrix.results.push_back(add_value(schedule));
    sum.terms.push_back({matrix.results.back()});
  }
}

}  // namespace

Schedule fuse(const Program& program) {
  Schedule schedule{.inputs = program.inputs};
  place_inputs_and_scalars(program, schedule);
  Fuser(program, schedule).add_steps();
  return schedule;
}

void find_matrices(Schedule& schedule, size_t most_rows) {
  std::map<size_t, Step> matrix_before;  // by the step that is its first row
  for (const std::vector<size_t>& sums : sums_of_the_same_values(schedule)) {
    const size_t parts = (sums.size() + most_rows - 1) / most_rows;
    for (size_t part = 0; part < parts; ++part) {
      const size_t first = sums.size() * part / parts;
      Step& matrix = matrix_before[sums[first]] = {Step::Kind::matrix, Op::add};
      for (size_t row = first; row < sums.size() * (part + 1) / parts; ++row)
        move_into_row(schedule, schedule.steps[sums[row]], matrix);
    }
  }
  std::vector<Step> steps;
  steps.reserve(schedule.steps.size() + matrix_before.size());
  for (size_t k = 0; k < schedule.steps.size(); ++k) {
    if (const auto matrix = matrix_before.find(k); matrix != matrix_before.end())
      steps.push_back(std::move(matrix->second));
    if (!schedule.steps[k].results.empty()) steps.push_back(std::move(schedule.steps[k]));
  }
  schedule.steps = std::move(steps);
}

// Within each window, sorts the steps into stages that are by turns compiled and not. Each step takes the earliest
// stage of its kind that its operands allow.
void gather_compiled_steps(Schedule& schedule, bool (*is_compiled)(const Step&)) {
  std::vector<Step>& steps = schedule.steps;
  std::vector<int> stage_of(schedule.places.size());
  int first_stage = 0;
  for (size_t first = 0; first < steps.size(); first += kReorderWindow) {
    const std::span window = std::span(steps).subspan(first, std::min(kReorderWindow, steps.size() - first));
    for (const Step& step : window) {
      int stage = first_stage;
      for_each_operand(step, [&](int value) { stage = std::max(stage, stage_of[value]); });
      if (is_compiled(step) != (stage % 2 == 0)) ++stage;
      for (const int result : step.results) stage_of[result] = stage;
    }
    std::ranges::stable_sort(window, {}, [&](const Step& step) { return stage_of[step.results[0]]; });
    first_stage = stage_of[window.back().results[0]];
  }
}

// Reuses the slot that was freed last, so that slots stay in the L1 cache.
void assign_slots(Schedule& schedule) {
  const int first_slot = (schedule.inputs + 3) / 4 * 4;  // draws come in fours
  schedule.slots = first_slot;
  std::vector<int> uses(schedule.places.size());
  for (const Step& step : schedule.steps) for_each_operand(step, [&](int value) { ++uses[value]; });
  std::vector<int> free_slots;
  for (const Step& step : schedule.steps) {
    for_each_operand(step, [&](int value) {
      const Place place = schedule.places[value];
      if (--uses[value] == 0 && place.kind == Place::Kind::slot && place.number >= first_slot)
        free_slots.push_back(place.number);
    });
    for (const int result : step.results) {
      if (schedule.places[result].kind != Place::Kind::slot) continue;
      if (free_slots.empty()) free_slots.push_back(schedule.slots++);
      schedule.places[result].number = free_slots.back();
      free_slots.pop_back();
    }
  }
}

}  // namespace hjb::lowered
