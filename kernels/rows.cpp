#include "rows.hpp"

#include <algorithm>

#include "thrust.hpp"

namespace hjb::gpu {
namespace {

constexpr int kThreads = 128;
constexpr Index kCheckedRows = kThreads + 9;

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
  writer.kernel(draws).check_once([&](const std::string& name) {
    return compare_rows(name, download({0, std::min(count, kCheckedRows)}), program, draws);
  });
}

Matrix DeviceTable::download(Span rows) const {
  device_.select();
  Matrix table(rows.count, columns_);
  for (Index field = 0; field < columns_; ++field) {
    auto column = table.col(field);
    gpu::download(data_ + field * rows_ + rows.first, column);
  }
  return table;
}

Slice download_slice(const Source& source, Span span, int inputs) {
  if (const auto* draws = std::get_if<Draws>(&source))
    return slice_of({draws->seed, draws->first + span.first}, span.count, inputs);
  if (const auto* table = std::get_if<Stored>(&source)) return {span.count, on_device(*table).download(span)};

  const auto& all = std::get<Windows>(source);
  const auto starts = std::span(all.starts).subspan(span.first, span.count);
  const auto weights = std::span(all.weights).subspan(span.first, span.count);
  int reach = 0;
  for (const Windows::Read read : all.reads) reach = std::max(reach, std::abs(read.shift));
  const Index rows = all.series->rows();
  const Index first = std::clamp<Index>(std::ranges::min(starts) - reach, 0, rows - 1);
  const Index end = std::clamp<Index>(std::ranges::max(starts) + all.taps.rows() + reach, first + 1, rows);
  Windows windows{nullptr, all.reads, all.taps, all.groups, {}, {weights.begin(), weights.end()}};
  for (const Index start : starts) windows.starts.push_back(start - first);
  return {span.count, on_device(all.series).download({first, end - first}), std::move(windows)};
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

Kernel& RowWriter::kernel(const Source& source) {
  std::optional<Kernel>& kernel = kernels_[source.index()];
  if (!kernel) kernel.emplace(device_, rows_source(program_, kind_of(source)));
  return *kernel;
}

void RowWriter::write(const Source& source, Index first, const Vector& parameters, Rows rows) {
  Kernel& own = kernel(source);
  own.bind(parameters);
  if (const auto* windows = std::get_if<Windows>(&source)) return write_windows(own, *windows, first, rows);
  std::visit([&](auto inputs) { launch(own, inputs, rows); }, inputs_of(source, first));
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
