// MATLAB's .mat files, through matio.
#include <matio.h>
#include <zlib.h>

#include <cstdint>
#include <fstream>
#include <mutex>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"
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

/// The samples run along the longest side, which is the last in Simulink's 1 x 1 x N signals. The columns of a matrix
/// x are named x1, x2, ... Returns whether the variable has such a shape.
bool add_numbers(Arrays& arrays, const matvar_t& variable, const std::string& prefix, const std::string& name) {
  const size_t bytes = Mat_SizeOfClass(variable.class_type);
  std::vector<size_t> sides(variable.dims, variable.dims + variable.rank);
  std::erase(sides, 1);
  if (sides.empty() || sides.size() > 2 || !variable.data) return false;
  sides.resize(2, 1);
  if (sides[0] == 0 || sides[1] == 0 || variable.nbytes / bytes / sides[0] < sides[1]) return false;
  const bool is_tall = sides[0] >= sides[1];
  const auto [width, count] = std::minmax(sides[0], sides[1]);
  for (size_t k = 0; k < width; ++k) {
    const std::string field = width == 1 ? name : text("{}{}", name, k + 1);
    const char* first = static_cast<const char*>(variable.data) + k * bytes * (is_tall ? count : 1);
    arrays.add({Heading(prefix + field, field), first, count, bytes * (is_tall ? 1 : width), bytes, loader(variable)});
  }
  return true;
}

/// Returns how many vectors and matrices the variable holds.
size_t add_variable(Arrays& arrays, matvar_t* variable, const std::string& prefix, const std::string& name) {
  if (!variable) return 0;
  if (variable->class_type == MAT_C_OPAQUE || variable->class_type == MAT_C_OBJECT ||
      variable->class_type == MAT_C_EMPTY)
    arrays.remark = ". MATLAB objects, such as tables and time series, cannot be read: save their columns as vectors";
  if (!variable->dims) return 0;
  if (loader(*variable)) return add_numbers(arrays, *variable, prefix, name);
  if (variable->class_type != MAT_C_STRUCT || !variable->data) return 0;
  const size_t fields = Mat_VarGetNumberOfFields(variable);
  const size_t elements = fields == 0 ? 0 : variable->nbytes / sizeof(matvar_t*) / fields;
  size_t found = 0;
  for (size_t element = 0; element < elements; ++element) {
    const std::string path = elements == 1 ? text("{}{}.", prefix, name) : text("{}{}({}).", prefix, name, element + 1);
    for (size_t k = 0; k < fields; ++k) {
      matvar_t* field = Mat_VarGetStructFieldByIndex(variable, k, element);
      if (field && field->name) found += add_variable(arrays, field, path, field->name);
    }
  }
  return found;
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
    stream.next_out = reinterpret_cast<Bytef*>(out.data()), stream.avail_out = out.size();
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
    if (at > size) throw InputError("it is cut short");
    if (word(tag.data()) == static_cast<int>(MAT_T_COMPRESSED) && !inflates(file, bytes))
      throw InputError("it is damaged: a variable does not match its checksum");
  }
}

/// Leaves out any variable that matio complains of, and says so in `remark`.
std::vector<Variable> read_variables(const Path& path, std::string& remark) {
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
  Arrays arrays{path.string()};
  try {
    const auto variables = std::make_shared<std::vector<Variable>>(read_variables(path, arrays.remark));
    arrays.owner = variables;
    size_t found = 0;
    for (const Variable& variable : *variables)
      found += add_variable(arrays, variable.get(), "", variable->name ? variable->name : "");
    if (found == 0) throw InputError(text("it holds no vectors of numbers that can be read{}", arrays.remark));
    if (found == 1 && arrays.columns.size() > 1)
      for (const Array& column : std::exchange(arrays.columns, {})) arrays.add_plain(column);
  } catch (const InputError& error) {
    throw InputError(text("{}: {}", arrays.name, error.what()));
  }
  return arrays;
}

}  // namespace hjb::logs
