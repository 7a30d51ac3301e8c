// Evaluating a program's rows from any Source, a block of kLanes rows at a time.
#pragma once

#include "hjb/backend/backend.hpp"
#include "hjb/backend/cpu/lane_program.hpp"

namespace hjb::cpu {

struct HostTable : Table {
  explicit HostTable(Matrix table) : values(std::move(table)) {}
  Index rows() const override { return values.rows(); }
  Matrix download() const override { return values; }

  Matrix values;
};

/// One thread's workspace for making rows.
class RowMaker {
 public:
  /// `slots` come from `program.bind`.
  RowMaker(const LaneProgram& program, Buffer slots, const Source& source);

  int width() const { return width_; }

  /// Writes the rows of `span`, which has at most kLanes, as a slot a column. The other lanes become 0.
  void make(Span span, double* block);
  /// The same for up to twice as many rows, as floats.
  void make_floats(Span span, double* block);

 private:
  void make(const Stored& table, Span span, double* block);
  void make(const Draws& draws, Span span, double* block);
  void make(const Windows& windows, Span span, double* block);

  const LaneProgram& program_;
  const Source& source_;
  int width_;
  Buffer slots_, node_, doubles_;
};

}  // namespace hjb::cpu
