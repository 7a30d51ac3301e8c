// Tables on the GPU, and a program's rows written into them.
#pragma once

#include <array>
#include <optional>

#include "cross_check.hpp"
#include "device/arguments.cuh"
#include "kernel.hpp"

namespace hjb::gpu {

class DeviceTable : public Table {
 public:
  DeviceTable(Device& device, const Matrix& table);
  DeviceTable(Device& device, const Program& program, Draws draws, Index count);

  Index rows() const override { return rows_; }
  Matrix download() const override { return download({0, rows_}); }
  Matrix download(Span rows) const;
  const double* data() const { return data_; }

 private:
  Device& device_;
  Buffer buffer_;
  Index rows_, columns_;
  double* data_;
};

/// A kernel's view of a Stored or Draws source, from sample `first` on.
std::variant<StoredInputs, DrawnInputs> inputs_of(const Source& source, Index first);

/// The inputs of these samples of a program that has `inputs` of them.
Slice download_slice(const Source& source, Span span, int inputs);

class RowWriter {
 public:
  RowWriter(Device& device, Program program) : device_(device), program_(std::move(program)) {}

  const Program& program() const { return program_; }
  /// Of a sample's row.
  Index width(const Source& source) const;

  /// For this kind of source.
  Kernel& kernel(const Source& source);

  /// Fills `rows` with those of the samples from `first` on.
  void write(const Source& source, Index first, const Vector& parameters, Rows rows);

 private:
  void write_windows(const Kernel& kernel, const Windows& windows, Index first, Rows rows);

  Device& device_;
  Program program_;
  std::array<std::optional<Kernel>, std::variant_size_v<Source>> kernels_;
  Buffer reads_, taps_, starts_, weights_;
};

}  // namespace hjb::gpu
