#include "canonical.hpp"

#include <algorithm>
#include <cstdint>
#include <map>

namespace hjb::gpu {
namespace {

using namespace lowered;
using Hash = std::uint64_t;

Hash mix(Hash hash, Hash more) {
  hash = (hash * 0x9E3779B97F4A7C15U + more + 1) * 0xBF58476D1CE4E5B9U;
  return hash ^ hash >> 31;
}

/// By a hash of what each term computes, in which all scalars are alike.
void sort_terms(Schedule& schedule) {
  std::vector<Hash> hashes;
  hashes.reserve(schedule.places.size());
  for (const Place place : schedule.places)
    hashes.push_back(place.kind == Place::Kind::slot ? mix(1, place.number) : 0);
  const auto hash_of = [&](const Term& term) {
    return mix(mix(hashes[term.a], term.b == kNoValue ? 1 : hashes[term.b]), term.negative ? 1 : 0);
  };
  for (Step& step : schedule.steps) {
    for (Term& term : step.terms)
      if (term.b != kNoValue && hashes[term.a] < hashes[term.b]) std::swap(term.a, term.b);
    if (step.kind == Step::Kind::sum) std::ranges::stable_sort(step.terms, {}, hash_of);
    Hash hash = static_cast<Hash>(step.op);
    for (const Term& term : step.terms) hash = mix(hash, hash_of(term));
    hashes[step.results[0]] = hash;
  }
}

/// The values that the outputs need, each after its operands.
std::vector<int> depth_first(const Schedule& schedule, const std::vector<const Step*>& step_of) {
  std::map<int, int, std::greater<>> outputs;
  for (int value = 0; value < std::ssize(schedule.places); ++value)
    if (schedule.places[value].kind == Place::Kind::output) outputs[schedule.places[value].number] = value;
  std::vector<int> order, pending;
  pending.reserve(outputs.size());
  for (const auto& [number, value] : outputs) pending.push_back(value);
  std::vector<bool> is_opened(step_of.size()), is_listed(step_of.size());
  while (!pending.empty()) {
    const int value = pending.back();
    if (step_of[value] != nullptr && !is_opened[value]) {
      is_opened[value] = true;
      const auto before = std::ssize(pending);
      for_each_operand(*step_of[value], [&](int operand) { pending.push_back(operand); });
      std::reverse(pending.begin() + before, pending.end());
      continue;
    }
    pending.pop_back();
    if (!is_listed[value]) order.push_back(value);
    is_listed[value] = true;
  }
  return order;
}

}  // namespace

void make_canonical(Schedule& schedule) {
  sort_terms(schedule);
  std::vector<const Step*> step_of(schedule.places.size());
  for (const Step& step : schedule.steps) step_of[step.results[0]] = &step;
  Schedule sorted{.scalars = std::move(schedule.scalars), .inputs = schedule.inputs};
  std::vector<int> renamed(schedule.places.size());
  for (const int value : depth_first(schedule, step_of)) {
    renamed[value] = static_cast<int>(sorted.places.size());
    sorted.places.push_back(schedule.places[value]);
    if (step_of[value] == nullptr) continue;
    Step& step = sorted.steps.emplace_back(*step_of[value]);
    step.results = {renamed[value]};
    for (Term& term : step.terms) {
      term.a = renamed[term.a];
      if (term.b != kNoValue) term.b = renamed[term.b];
    }
  }
  schedule = std::move(sorted);
}

}  // namespace hjb::gpu
