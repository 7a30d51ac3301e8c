// Several processes that share one job, as under mpirun.
#pragma once

#include <span>

#include "hjb/backend/backend.hpp"

namespace hjb {

class Team {
 public:
  virtual ~Team() = default;

  /// Replaces `values` on every rank with their sum over the ranks.
  virtual void sum(std::span<double> values) = 0;
  /// Waits for every rank, and ends the team's work.
  virtual void finish() = 0;
  /// Ends every rank with this exit status.
  virtual void abort(int status) = 0;

  int rank = 0, size = 1;
  int local_rank = 0, local_size = 1;  // among the ranks on this machine
};

/// The team that an MPI launcher started, through the MPI plugin; null in a plain run. Throws MachineError if the
/// launcher's ranks do not find each other.
std::unique_ptr<Team> join_team();

/// A back end that gives `local` this rank's share of each operation, and gives every rank the whole result.
/// `sharers` ranks divide the memory that `local` counts as free.
std::unique_ptr<Backend> share_work(std::unique_ptr<Backend> local, Team& team, int sharers);

}  // namespace hjb
