// What a device must do. The learning algorithms sit above this interface and never ask which device they run on.
//
// All heavy work is one of two data-parallel operations on a Program: sums of products of rows (Gram), and many
// trajectories at once (Rollouts). All sums are in a fixed order, so a run repeats bit for bit.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hjb/base/matrix.hpp"
#include "hjb/expression/program.hpp"

namespace hjb {

// ---- Where a program's inputs come from. ----

/// A table in a back end's own memory: a row a sample, a column a field.
class Table {
 public:
  virtual ~Table() = default;
  virtual Index rows() const = 0;
  virtual Matrix download() const = 0;
};
using Stored = std::shared_ptr<const Table>;

/// Samples that take no memory: input f of sample i is uniform(seed, first + i, f), from philox.hpp.
struct Draws {
  std::uint64_t seed = 0;
  Index first = 0;
};

/// Weighted sums over stretches of a time series.
///
/// At position j of window w the program's inputs are the `reads` at row starts[w] + j, then row j of `taps`. Its
/// outputs, times weights[w], add to group j % groups. A window's row is its groups side by side.
struct Windows {
  struct Read {
    int field;
    int shift;  // added to the row, which is then clamped to the table
  };

  Stored series;
  std::vector<Read> reads;
  Matrix taps;  // a row a position
  int groups = 1;
  std::vector<Index> starts;
  std::vector<double> weights;
};

/// With Stored or Draws, a sample's row is the program's outputs.
using Source = std::variant<Stored, Draws, Windows>;

/// Consecutive samples or windows of a Source.
struct Span {
  Index first = 0, count = 0;
};

// ---- Operation 1: normal equations. ----

enum class Arithmetic {
  fp64,
  /// Allows a back end to round the rows to FP32, and to add up a few dozen products in it. An entry is then good to
  /// 1e-6 of its columns' norms or better, if the rows lie well within FP32's range.
  fp32,
};

/// The part of R'R that is wanted: its first `rows` rows, from `first_column` to the last column.
struct Block {
  Index rows = 0, first_column = 0;
  Arithmetic arithmetic = Arithmetic::fp64;
};

/// Forms R'R, where R has a row for each sample, without ever storing all of R.
class Gram {
 public:
  virtual ~Gram() = default;

  /// The block, as a matrix of `block.rows` by (width - `block.first_column`). Entries that lie below the diagonal of
  /// R'R are unspecified. An empty span gives zeros.
  virtual Matrix form(const Source& source, Span span, Block block, const Vector& parameters) = 0;
};

// ---- Operation 2: rollouts. ----

/// A recurrence on a vector y, and optionally a second one, on a vector p, that runs back along its path.
/// The three programs take the same parameters.
struct Recurrence {
  Program step;       // y[k] -> (y[k + 1], outcome); a run stops when its outcome is not 0
  Program last_back;  // y[last] -> p[last]
  Program step_back;  // (y[k], p[k + 1]) -> p[k]
};

struct Flights {
  Matrix ends;                 // a row a run: its last y, then its last outcome
  std::vector<int> steps;      // that each run took: from 1 to `max_steps`
  Matrix path;                 // the kept points, run after run: y, then p if there is a way back
  std::vector<Index> offsets;  // run r has rows offsets[r] to offsets[r + 1] of `path`
};

struct FlightPlan {
  int max_steps = 1;
  int keep_every = 0;  // keep the points k = 0, keep_every, 2 keep_every, ... up to a run's steps; 0 keeps none
  bool back = false;   // also find p at the kept points; a run with a negative outcome then keeps none
};

class Rollouts {
 public:
  virtual ~Rollouts() = default;

  /// `starts` has a row for each y[0].
  virtual Flights run(const Matrix& starts, const Vector& parameters, FlightPlan plan) = 0;
};

// ---- The device. ----

/// Failures throw MachineError. A back end must outlive what it makes.
class Backend {
 public:
  virtual ~Backend() = default;

  /// "cpu" or "cuda".
  virtual std::string name() const = 0;
  /// The hardware, in words.
  virtual std::string description() const = 0;
  /// What can still be allocated, and the most that has been in use.
  virtual double free_bytes() const = 0;
  virtual double peak_bytes() const = 0;
  /// The total spent compiling or loading kernels, which benchmarks report apart.
  virtual double compile_seconds() const { return 0; }
  /// Roughly the multiply-adds that it does in a tenth of a second. Long jobs are cut into slices of this size.
  virtual double slice_work() const = 0;
  /// The size of the largest table that is worth generating. Samples beyond that are better made again at each use.
  virtual double table_budget() const { return 0.6 * free_bytes(); }

  virtual Stored store(Matrix table) = 0;
  /// The outputs of `program`, which has no parameters, for `count` draws.
  virtual Stored generate(const Program& program, Draws draws, Index count) = 0;

  virtual std::unique_ptr<Gram> gram(const Program& row) = 0;
  virtual std::unique_ptr<Rollouts> rollouts(const Recurrence& recurrence) = 0;

  /// Solves A x = b by Cholesky if `definite`, else by pivoted LU. Empty if the factorisation fails.
  virtual std::optional<Vector> solve(const Matrix& a, const Vector& b, bool definite) = 0;
};

}  // namespace hjb
