// Stores a program's outputs, a thread a sample. The generated source defines `Inputs` and the program `row`.
#pragma once

namespace hjb::gpu {

extern "C" __global__ void write_rows(Inputs inputs, Rows rows) {
  const Long sample = Long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (sample >= rows.count) return;
  double* const first = rows.table + sample;
  row([=](int input) { return inputs(sample, input); },
      [first, pitch = rows.pitch](int column, double value) { first[column * pitch] = value; });
}

}  // namespace hjb::gpu
