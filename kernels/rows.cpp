#include "rows.hpp"

#include <algorithm>

#include "thrust.hpp"

namespace hjb::gpu {
namespace {

constexpr int kThreads = 128;

const DeviceTable& on_device(const Stored& table) { return dynamic_cast<const DeviceTable&>(*table); }

void launch(const Kernel& kernel, auto inputs, Rows rows) {
  kernel.launch(divide_up(rows.count, kThreads), kThreads, inputs, rows);
}

}  // namespace

DeviceTable::DeviceTable(Device& device, const Matrix& table)
    : device_(device), rows_(table.rows()), columns_(table.cols()), data_(buffer_.upload(table)) {}

DeviceTable::DeviceTable(Device& device, const Program& program, Draws draws, Index count)
    : device_(device), rows_(count), columns_(program.width()), data_(buffer_.reserve(rows_ * columns_)) {
  RowWriter writer(device, program);
  writer.write(draws, 0, {}, {data_, count, count});
  HJB_CHECK(cudaDeviceSynchronize());  // so that its time and its faults are its own
}

Matrix DeviceTable::download() const {
  device_.select();
  Matrix table(rows_, columns_);
  gpu::download(data_, table);
  return table;
}

std::variant<StoredInputs, DrawnInputs> inputs_of(const Source& source, Index first) {
  if (const auto* draws = std::get_if<Draws>(&source)) return DrawnInputs{draws->seed, draws->first + first};
  const DeviceTable& table = on_device(std::get<Stored>(source));
  return StoredInputs{table.data() + first, table.rows()};
}

Index RowWriter::width(const Source& source) const {
  const auto* windows = std::get_if<Windows>(&source);
  return Index{program_.width()} * (windows ? windows->groups : 1);
}

void RowWriter::write(const Source& source, Index first, const Vector& parameters, Rows rows) {
  std::optional<Kernel>& kernel = kernels_[source.index()];
  if (!kernel) kernel.emplace(device_, rows_source(program_, kind_of(source)));
  kernel->bind(parameters);
  if (const auto* windows = std::get_if<Windows>(&source)) return write_windows(*kernel, *windows, first, rows);
  std::visit([&](auto inputs) { launch(*kernel, inputs, rows); }, inputs_of(source, first));
}

// A log has few, long windows, so a thread takes a node. The nodes' outputs are stored, a batch of windows at a time,
// and then summed.
void RowWriter::write_windows(const Kernel& kernel, const Windows& windows, Index first, Rows rows) {
  std::vector<NodeInputs::Read> reads;
  reads.reserve(windows.reads.size());
  for (const auto& [field, shift] : windows.reads) reads.push_back({field, shift});
  const DeviceTable& series = on_device(windows.series);
  const Index positions = windows.taps.rows(), window_size = std::max<Index>(positions * program_.width(), 1);
  NodeInputs inputs{
      series.data(), series.rows(), reads_.upload(reads), static_cast<int>(reads.size()), taps_.upload(windows.taps),
      positions};
  const std::vector<Long> starts(windows.starts.begin() + first, windows.starts.begin() + first + rows.count);
  const Long* const all_starts = starts_.upload(starts);
  const double* const all_weights = weights_.upload(windows.weights.data() + first, rows.count);

  const Index batch = std::min<Index>(std::max<Index>(device_.chunk_size() / window_size, 1), rows.count);
  double* const nodes = device_.nodes.reserve(batch * window_size);
  for (Index done = 0; done < rows.count; done += batch) {
    inputs.starts = all_starts + done;
    inputs.windows = std::min<Index>(batch, rows.count - done);
    const Long node_count = inputs.windows * positions;
    launch(kernel, inputs, {nodes, node_count, node_count});
    add_windows({nodes, all_weights + done, inputs.windows, positions, program_.width(), windows.groups,
                 rows.table + done, rows.pitch});
  }
}

}  // namespace hjb::gpu
