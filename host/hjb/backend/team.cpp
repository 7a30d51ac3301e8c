#include "hjb/backend/team.hpp"

#include <algorithm>
#include <cstdlib>

#include "hjb/backend/plugin.hpp"
#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {
namespace {

Span share_of(const Team& team, Span whole) {
  const Index first = whole.count * team.rank / team.size;
  return {whole.first + first, whole.count * (team.rank + 1) / team.size - first};
}

void sum(Team& team, Matrix& values) { team.sum({values.data(), values.data() + values.size()}); }

/// Every rank's rows, in order, given where this rank's belong.
Matrix gather(Team& team, const Matrix& mine, Index first, Index rows) {
  Matrix all = Matrix::Zero(rows, mine.cols());
  all.middleRows(first, mine.rows()) = mine;
  sum(team, all);
  return all;
}

/// Generated samples, of which each rank keeps its share alone.
struct Shard : Table {
  Shard(Team& team, Stored local, Index total)
      : team(team), local(std::move(local)), total(total), mine(share_of(team, {0, total})) {}
  Index rows() const override { return total; }
  Matrix download() const override { return gather(team, local->download(), mine.first, total); }

  Team& team;
  Stored local;
  Index total;
  Span mine;
};

class SharedGram : public Gram {
 public:
  SharedGram(std::unique_ptr<Gram> local, Team& team) : local_(std::move(local)), team_(team) {}

  Matrix form(const Source& source, Span span, Block block, const Vector& parameters) override {
    const auto* stored = std::get_if<Stored>(&source);
    const auto* shard = stored ? dynamic_cast<const Shard*>(stored->get()) : nullptr;
    const auto local_row = [&](Index row) { return std::clamp<Index>(row - shard->mine.first, 0, shard->mine.count); };
    Matrix sums =
        shard ? local_->form(shard->local,
                             {local_row(span.first), local_row(span.first + span.count) - local_row(span.first)}, block,
                             parameters)
              : local_->form(source, share_of(team_, span), block, parameters);
    sum(team_, sums);
    return sums;
  }

 private:
  std::unique_ptr<Gram> local_;
  Team& team_;
};

class SharedRollouts : public Rollouts {
 public:
  SharedRollouts(std::unique_ptr<Rollouts> local, Team& team) : local_(std::move(local)), team_(team) {}

  Flights run(const Matrix& starts, const Vector& parameters, FlightPlan plan) override {
    const auto [first, count] = share_of(team_, {0, starts.rows()});
    const Flights mine = local_->run(starts.middleRows(first, count), parameters, plan);
    Matrix sizes = Matrix::Zero(count, 2);
    for (Index run = 0; run < count; ++run)
      sizes.row(run) << mine.steps[run],
          plan.keep_every > 0 ? static_cast<double>(mine.offsets[run + 1] - mine.offsets[run]) : 0;
    sizes = gather(team_, sizes, first, starts.rows());

    Flights all{gather(team_, mine.ends, first, starts.rows()), {}, {}, {0}};
    for (const auto& size : sizes.rowwise()) {
      all.steps.push_back(static_cast<int>(size[0]));
      all.offsets.push_back(all.offsets.back() + static_cast<Index>(size[1]));
    }
    if (plan.keep_every > 0) all.path = gather(team_, mine.path, all.offsets[first], all.offsets.back());
    return all;
  }

 private:
  std::unique_ptr<Rollouts> local_;
  Team& team_;
};

class SharedBackend : public Backend {
 public:
  SharedBackend(std::unique_ptr<Backend> local, Team& team, int sharers)
      : local_(std::move(local)), team_(team), sharers_(sharers) {}

  std::string name() const override { return local_->name(); }
  std::string description() const override { return text("{} ranks, each with {}", team_.size, local_->description()); }

  double peak_bytes() const override { return local_->peak_bytes(); }
  double compile_seconds() const override { return local_->compile_seconds(); }
  double slice_work() const override { return 1e18; }  // a slice would lie in one rank's shard, and idle the others

  double free_bytes() const override { return least(local_->free_bytes() / sharers_); }
  double table_budget() const override {
    return team_.size * std::min(least(local_->table_budget()), Backend::table_budget());
  }

  Stored store(Matrix table) override { return local_->store(std::move(table)); }

  Stored generate(const Program& program, Draws draws, Index count) override {
    const Span mine = share_of(team_, {draws.first, count});
    return std::make_shared<Shard>(team_, local_->generate(program, {draws.seed, mine.first}, mine.count), count);
  }

  std::unique_ptr<Gram> gram(const Program& row) override {
    return std::make_unique<SharedGram>(local_->gram(row), team_);
  }

  std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) override {
    return std::make_unique<SharedRollouts>(local_->rollouts(recurrence), team_);
  }

  /// On the first rank alone, so that ranks with different hardware still take the same decisions.
  std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite) override {
    Matrix answer = Matrix::Zero(b.size() + 1, 1);
    if (team_.rank == 0)
      if (const std::optional<Vector> x = local_->solve(a, b, definite)) answer << *x, 1;
    sum(team_, answer);
    return answer(b.size()) == 1 ? std::optional<Vector>(answer.topRows(b.size())) : std::nullopt;
  }

 private:
  /// Of any rank, so that all take the same decisions.
  double least(double mine) const { return gather(team_, Matrix{{mine}}, team_.rank, team_.size).minCoeff(); }

  std::unique_ptr<Backend> local_;
  Team& team_;
  int sharers_;
};

/// The ranks that a launcher started: 1 in a plain run, and 0 if it does not say how many.
long launched_ranks() {
  const auto number = [](const char* variable) -> std::optional<long> {
    const char* const value = std::getenv(variable);
    return value ? std::optional(std::strtol(value, nullptr, 10)) : std::nullopt;
  };
  // Set by Open MPI's launcher, and by those of MPICH and its relatives.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"})
    if (const std::optional<long> size = number(variable)) return *size;
  // PMIx, as under `srun --mpi=pmix`, gives only the rank.
  return number("PMIX_RANK") ? number("SLURM_STEP_NUM_TASKS").value_or(0) : 1;
}

}  // namespace

std::unique_ptr<Team> join_team() {
  const long launched = launched_ranks();
  if (launched == 1) return nullptr;
  std::unique_ptr<Team> team(plugin_function<Team*()>("mpi", "hjb_join_team")());
  if (team->size >= launched) return team;
  team->finish();
  throw MachineError(text(
      "the launcher started {} ranks, but MPI finds {}: use the launcher of the MPI library that hjb was built with",
      launched, team->size));
}

std::unique_ptr<Backend> share_work(std::unique_ptr<Backend> local, Team& team, int sharers) {
  return std::make_unique<SharedBackend>(std::move(local), team, sharers);
}

}  // namespace hjb
