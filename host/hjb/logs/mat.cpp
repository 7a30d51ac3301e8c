// MATLAB's .mat files, through matio.
#include <matio.h>
#include <zlib.h>

#include <cstdint>
#include <fstream>
#include <mutex>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"
#include "hjb/logs/arrays.hpp"

namespace hjb::logs {
namespace {

using Variable = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;

// matio reports some faults only to a global logger, and neither it nor HDF5 may run in two threads.
std::mutex matio_mutex;
std::string matio_complaint;

void note_complaint(int level, const char* message) {
  if (level <= (MATIO_LOG_LEVEL_CRITICAL) && matio_complaint.empty()) matio_complaint = printable(message);
}

Load loader(const matvar_t& variable) {
  if (variable.isComplex) return nullptr;
  switch (variable.class_type) {
    case MAT_C_DOUBLE: return load<double>;
    case MAT_C_SINGLE: return load<float>;
    case MAT_C_INT64: return load<std::int64_t>;
    case MAT_C_INT32: return load<std::int32_t>;
    case MAT_C_INT16: return load<std::int16_t>;
    case MAT_C_INT8: return load<std::int8_t>;
    case MAT_C_UINT64: return load<std::uint64_t>;
    case MAT_C_UINT32: return load<std::uint32_t>;
    case MAT_C_UINT16: return load<std::uint16_t>;
    case MAT_C_UINT8: return load<std::uint8_t>;
    default: return nullptr;
  }
}

/// What the structs around a variable say about it.
struct Setting {
  std::string prefix;  // the path to it, such as "rig.data."
  std::string clock;   // the path of the nearest time vector
  std::string label;
  std::string unit;
};

/// The samples run along the longest side, which is the last in Simulink's 1 x 1 x N signals. The columns of a matrix
/// x are named x1, x2, ... Returns whether the variable has such a shape.
bool add_numbers(Arrays& arrays, const matvar_t& variable, const Setting& setting, const std::string& name) {
  const size_t bytes = Mat_SizeOfClass(variable.class_type);
  std::vector<size_t> sides(variable.dims, variable.dims + variable.rank);
  std::erase(sides, 1);
  if (sides.empty() || sides.size() > 2 || !variable.data) return false;
  sides.resize(2, 1);
  if (sides[0] == 0 || sides[1] == 0 || variable.nbytes / bytes / sides[0] < sides[1]) return false;
  const bool is_tall = sides[0] >= sides[1];
  const auto [width, count] = std::minmax(sides[0], sides[1]);
  for (size_t k = 0; k < width; ++k) {
    const std::string number = width == 1 ? "" : std::to_string(k + 1);
    const std::string label = setting.label.empty() ? name : setting.label;
    Heading heading(text("{}{}{}", setting.prefix, name, number), label + number);
    if (!setting.label.empty()) heading.name = label + number;
    heading.unit = setting.unit;
    heading.length = count;
    heading.clock = setting.clock;
    const char* first = static_cast<const char*>(variable.data) + k * bytes * (is_tall ? count : 1);
    arrays.add({heading, first, count, bytes * (is_tall ? 1 : width), bytes, loader(variable)});
  }
  return true;
}

/// One element of a struct array.
class Record {
 public:
  Record(matvar_t* array, size_t index) : array_(array), index_(index) {}

  matvar_t* field(size_t k) const { return Mat_VarGetStructFieldByIndex(array_, k, index_); }

  /// The first of these fields that holds anything.
  const matvar_t* field(std::initializer_list<const char*> names) const {
    for (const char* name : names) {
      const matvar_t* found = Mat_VarGetStructFieldByName(array_, name, index_);
      if (found && found->name && found->data && found->nbytes > 0) return found;
    }
    return nullptr;
  }

  std::string words(std::initializer_list<const char*> names) const {
    const matvar_t* found = field(names);
    if (!found || found->class_type != MAT_C_CHAR) return "";
    if (found->data_size != 2) return {static_cast<const char*>(found->data), found->nbytes};
    const auto* first = static_cast<const std::uint16_t*>(found->data);
    return to_utf8(std::u32string(first, first + found->nbytes / 2));
  }

  /// Simulink calls it `label`. dSPACE calls it `Name`, which may be only a port of the block at the end of `Path`.
  std::string label() const {
    std::string path = words({"label", "Name", "name"});
    const auto last_part = [&] { return std::string(strip(path.substr(path.rfind('/') + 1), "\"<> ")); };
    const std::string port = last_part();
    if (port != "In1" && port != "Out1" && port != "Value")
      return field({"Path"}) || path.starts_with('"') ? port : std::string(strip(path, "<>"));
    path = path.find('/') == std::string::npos ? words({"Path"}) : path.substr(0, path.rfind('/'));
    return path.empty() ? port : last_part();
  }

 private:
  matvar_t* array_;
  size_t index_;
};

/// The path of the time vector that a struct gives its signals; empty if it gives none.
std::string clock_in(const Record& record, const Setting& outer, const std::string& prefix) {
  if (const matvar_t* time = record.field({"time", "Time", "t"})) return prefix + time->name;
  const matvar_t* raster = record.field({"XIndex"});  // dSPACE numbers the clocks in X
  if (!raster || !loader(*raster) || raster->nbytes < Mat_SizeOfClass(raster->class_type)) return "";
  return text("{}X({}).Data", outer.prefix,
              static_cast<double>(loader(*raster)(static_cast<const char*>(raster->data))));
}

/// Returns how many vectors and matrices the variable holds.
size_t add_variable(Arrays& arrays, matvar_t* variable, const Setting& setting, const std::string& name) {
  if (!variable) return 0;
  if (variable->class_type == MAT_C_OPAQUE || variable->class_type == MAT_C_OBJECT ||
      variable->class_type == MAT_C_EMPTY)
    arrays.remark = ". MATLAB objects, such as tables and time series, cannot be read: save their columns as vectors";
  if (!variable->dims) return 0;
  if (loader(*variable)) return add_numbers(arrays, *variable, setting, name);
  if (variable->class_type != MAT_C_STRUCT || !variable->data) return 0;
  const size_t fields = Mat_VarGetNumberOfFields(variable);
  const size_t elements = fields == 0 ? 0 : variable->nbytes / sizeof(matvar_t*) / fields;
  size_t found = 0;
  for (size_t element = 0; element < elements; ++element) {
    const Record record(variable, element);
    Setting inner{text("{}{}{}.", setting.prefix, name, elements == 1 ? "" : text("({})", element + 1))};
    inner.clock = clock_in(record, setting, inner.prefix);
    if (inner.clock.empty()) inner.clock = setting.clock;

    // The samples of a signal go by its label, or else by the name of their struct.
    Setting samples = inner;
    samples.label = name == "X" && record.field({"Data"}) ? "time" : record.label();
    if (samples.label.empty() && elements == 1) samples.label = name == "signals" ? setting.label : name;
    samples.unit = record.words({"Unit", "unit", "units"});
    for (size_t k = 0; k < fields; ++k) {
      matvar_t* field = record.field(k);
      if (!field || !field->name) continue;
      const std::string_view part = field->name;
      const bool is_samples = part == "values" || part == "Data" || part == "signals";
      found += add_variable(arrays, field, is_samples ? samples : inner, field->name);
    }
  }
  return found;
}

bool has_column(const Arrays& arrays, const std::string& path) {
  return std::ranges::any_of(arrays.columns, [&](const Array& column) { return column.heading.text == path; });
}

/// Whether the next `bytes` of the file are a zlib stream that matches its checksum.
bool inflates(std::istream& file, size_t bytes) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  std::array<char, 1 << 15> in, out;
  int status = Z_OK;
  while (status == Z_OK) {
    if (stream.avail_in == 0) {
      bytes -= stream.avail_in = file.read(in.data(), std::min(bytes, in.size())).gcount();
      stream.next_in = reinterpret_cast<Bytef*>(in.data());
    }
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END;
}

/// matio fills the missing part of a version 5 variable with whatever is in memory, and ignores checksums. So walk the
/// variables first: after a header of 128 bytes, each is a type, a length and that many bytes.
void require_whole_variables(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  std::array<char, 128> header{};
  file.read(header.data(), header.size());
  const Load word =
      load<std::uint16_t>(&header[126]) == ('M' << 8 | 'I') ? load<std::uint32_t> : load<std::uint32_t, true>;
  const size_t size = std::filesystem::file_size(path);
  for (size_t at = header.size(); at < size;) {
    std::array<char, 8> tag{};
    file.seekg(at).read(tag.data(), tag.size());
    const auto bytes = static_cast<size_t>(word(&tag[4]));
    at += tag.size() + bytes;
    if (at > size) throw InputError("it is truncated");
    if (word(tag.data()) == static_cast<int>(MAT_T_COMPRESSED) && !inflates(file, bytes))
      throw InputError("it is damaged: a variable does not match its checksum");
  }
}

/// A version 7.3 file is an HDF5 file behind a header of 512 bytes. Its superblock says where it ends.
void require_whole_hdf5(const Path& path) {
  constexpr size_t kSuperblock = 512;
  std::array<char, kSuperblock + 56> head{};
  const bool has_superblock = !std::ifstream(path, std::ios::binary).read(head.data(), head.size()).fail();
  if (!std::string_view(head.data(), head.size()).starts_with("MATLAB 7.3")) return;
  if (!has_superblock) throw InputError("it is truncated");
  const int version = static_cast<unsigned char>(head[kSuperblock + 8]);
  const size_t end_field = kSuperblock + (version < 2 ? 40 + 4 * version : 28);
  const long double end = load<std::uint64_t, std::endian::native == std::endian::big>(&head[end_field]);
  if (const size_t size = std::filesystem::file_size(path); size < end)
    throw InputError(text("it is truncated: it has {} of its {:.0f} bytes", size, end));
}

/// Leaves out any variable that matio complains of, and says so in `remark`.
std::vector<Variable> read_variables(const Path& path, std::string& remark) {
  require_whole_hdf5(path);
  const std::scoped_lock lock(matio_mutex);
  Mat_LogInitFunc("hjb", [](int level, auto* message) { note_complaint(level, message); });  // const in newer matio
  const std::unique_ptr<mat_t, decltype(&Mat_Close)> file(Mat_Open(path.c_str(), MAT_ACC_RDONLY), Mat_Close);
  if (!file) throw InputError("it is damaged or is not a .mat file");
  if (Mat_GetVersion(file.get()) == MAT_FT_MAT5) require_whole_variables(path);
  std::vector<Variable> variables;
  for (;;) {
    matio_complaint.clear();
    Variable variable(Mat_VarReadNext(file.get()), Mat_VarFree);
    if (!variable) return variables;
    if (matio_complaint.empty()) {
      variables.push_back(std::move(variable));
    } else {
      remark = text(". A variable could not be read: {}", matio_complaint);
    }
  }
}

}  // namespace

Arrays open_mat(const Path& path) {
  if (!std::ifstream(path)) read_file(path, 0);  // to say why not
  Arrays arrays{without_controls(path.string())};
  try {
    const auto variables = std::make_shared<std::vector<Variable>>(read_variables(path, arrays.remark));
    arrays.owner = variables;
    size_t found = 0;
    for (const Variable& variable : *variables)
      found += add_variable(arrays, variable.get(), {}, variable->name ? variable->name : "");
    for (Array& column : arrays.columns)  // a struct array of one element has no index in its path
      if (std::string& clock = column.heading.clock; clock.ends_with("X(1).Data") && !has_column(arrays, clock))
        clock.erase(clock.rfind("(1)"), 3);
    if (found == 0) throw InputError(text("it holds no vectors of numbers that can be read{}", arrays.remark));
    if (found == 1 && arrays.columns.size() > 1)
      for (const Array& column : std::exchange(arrays.columns, {})) arrays.add_plain(column);
  } catch (const InputError& error) {
    throw InputError(text("{}: {}", arrays.name, error.what()));
  }
  return arrays;
}

}  // namespace hjb::logs
