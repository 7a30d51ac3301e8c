// NumPy's .npy format, versions 1 to 3: a magic string, a Python dictionary that describes the array, then its bytes.
#include <cctype>
#include <charconv>
#include <cstdint>
#include <map>
#include <utility>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/base/unicode.hpp"
#include "hjb/logs/arrays.hpp"
#include "hjb/logs/units.hpp"

namespace hjb::logs {
namespace {

InputError damaged(std::string_view cause) {
  return InputError(text("it is damaged or is not a .npy file: {}", cause));
}

/// A Python literal: a word, number or string, or else a list, tuple or dictionary (as key, value, key, ...).
struct Literal {
  std::string word;
  std::vector<Literal> items;

  const Literal& at(std::string_view key) const {
    for (size_t k = 0; k + 1 < items.size(); k += 2)
      if (items[k].word == key) return items[k + 1];
    throw damaged(text("its header lacks '{}'", key));
  }
};

Literal parse_literal(std::string_view& rest, int depth = 0) {
  const auto peek = [&] {
    rest.remove_prefix(std::min(rest.find_first_not_of(" ,:\n"), rest.size()));
    if (rest.empty() || depth > 8) throw damaged("its header is incomplete");
    return rest[0];
  };
  const auto take = [&] {
    if (rest.empty()) throw damaged("its header is incomplete");
    return std::exchange(rest, rest.substr(1))[0];
  };
  Literal literal;
  peek();
  if (const char first = take(); first == '{' || first == '[' || first == '(') {
    while (std::string_view("}])").find(peek()) == std::string_view::npos)
      literal.items.push_back(parse_literal(rest, depth + 1));
    take();
  } else if (first == '\'' || first == '"') {
    for (char c = take(); c != first; c = take()) literal.word += c == '\\' ? take() : c;
  } else {
    for (literal.word = first; !rest.empty() && std::isalnum(static_cast<unsigned char>(rest[0]));)
      literal.word += take();
  }
  return literal;
}

size_t parse_size(std::string_view digits) {
  size_t size = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), size).ec != std::errc())
    throw damaged(text("'{}' is not a size", printable(digits)));
  return size;
}

size_t product(size_t a, size_t b) {
  if (b > 0 && a > SIZE_MAX / 2 / b) throw damaged("its shape is too large");
  return a * b;
}

template <bool kSwapped>
long double load_time(const char* at) {
  const long double ticks = load<std::int64_t, kSwapped>(at);
  return ticks == INT64_MIN ? kMissing : ticks;  // NaT
}

template <bool kSwapped>
Load loader(const std::string& code) {
  static const std::map<std::string, Load> loaders{{"f8", load<double, kSwapped>},
                                                   {"f4", load<float, kSwapped>},
                                                   {"i8", load<std::int64_t, kSwapped>},
                                                   {"i4", load<std::int32_t, kSwapped>},
                                                   {"i2", load<std::int16_t, kSwapped>},
                                                   {"i1", load<std::int8_t>},
                                                   {"u8", load<std::uint64_t, kSwapped>},
                                                   {"u4", load<std::uint32_t, kSwapped>},
                                                   {"u2", load<std::uint16_t, kSwapped>},
                                                   {"u1", load<std::uint8_t>},
                                                   {"b1", load<std::uint8_t>},
                                                   {"M8", load_time<kSwapped>},
                                                   {"m8", load_time<kSwapped>}};
  const auto found = loaders.find(code);
  return found == loaders.end() ? nullptr : found->second;
}

/// A column of a type such as "<f8" or "<M8[ms]", not yet placed.
Array of_type(const std::string& type, Heading heading) {
  if (type.size() >= 2 && type[1] == 'O')
    throw InputError("it holds Python objects, which are not read: save an array of numbers");
  if (type.size() < 3) throw damaged("a type is not known");
  const size_t bracket = type.find('[', 2);
  const std::string code = type.substr(1, bracket - 1);
  Array column{std::move(heading)};
  column.element_bytes = product(parse_size(code.substr(1)), code[0] == 'U' ? 4 : 1);
  if (column.element_bytes == 0) throw damaged("a type has no size");
  const bool swapped = type[0] == (std::endian::native == std::endian::little ? '>' : '<');
  column.load = swapped ? loader<true>(code) : loader<false>(code);
  if (bracket != std::string::npos) {
    const std::string unit = type.substr(bracket);
    column.heading.unit = unit == "[m]" ? "min" : time_unit_named(unit);
    if (column.heading.unit.empty()) column.load = nullptr;
  }
  return column;
}

void require_bytes(std::string_view data, size_t needed) {
  if (data.size() < needed)
    throw InputError(text("it is truncated: it has {} of its {} bytes of data", data.size(), needed));
  if (data.size() > needed)
    throw InputError("it holds more than its first array: save one array to each file, and name them all");
}

void add_matrix(Arrays& arrays, const Literal& header, std::string_view data) {
  const std::vector<Literal>& shape = header.at("shape").items;
  if (shape.size() != 2)
    throw InputError(text("it has {}: a log has two, with a row for each sample", counted(shape.size(), "dimension")));
  Array column = of_type(header.at("descr").word, Heading(""));
  const size_t width = parse_size(shape[1].word), bytes = column.element_bytes;
  const bool by_columns = header.at("fortran_order").word == "True";
  column.count = parse_size(shape[0].word);
  require_bytes(data, product(product(column.count, width), bytes));
  column.stride = by_columns ? bytes : width * bytes;
  for (size_t k = 0; k < width; ++k) {
    column.data = data.data() + (column.count == 0 ? 0 : k * bytes * (by_columns ? column.count : 1));
    arrays.add_plain(column);
  }
}

/// A field that is itself a vector, x, gives the columns x1, x2, ...
void add_records(Arrays& arrays, const Literal& header, std::string_view data) {
  const std::vector<Literal>& shape = header.at("shape").items;
  if (shape.empty() || (shape.size() > 1 && (shape.size() > 2 || shape[1].word != "1")))
    throw InputError("it is not a list of records: a log has one for each sample");
  for (const Literal& field : header.at("descr").items) {
    const std::vector<Literal>& parts = field.items;  // name, type and perhaps shape
    if (parts.size() < 2 || !parts[1].items.empty()) throw InputError("it has nested fields: save them side by side");
    size_t width = 1;
    if (parts.size() > 2)
      for (const Literal& extent : parts[2].items) width = product(width, parse_size(extent.word));
    const bool has_title = parts[0].items.size() == 2;  // as (title, name)
    const std::string& name = has_title ? parts[0].items[1].word : parts[0].word;
    const std::string title = has_title ? parts[0].items[0].word : "";
    for (size_t k = 1; k <= width; ++k)
      arrays.add(of_type(parts[1].word, width == 1 ? Heading(name, title) : Heading(text("{}{}", printable(name), k))));
  }
  const size_t rows = parse_size(shape[0].word);
  size_t stride = 0, offset = 0;
  for (const Array& column : arrays.columns) stride = product(stride + column.element_bytes, 1);
  require_bytes(data, product(rows, stride));
  for (Array& column : arrays.columns) {
    column.data = data.data() + (rows == 0 ? 0 : offset);
    column.count = rows;
    column.stride = stride;
    offset += column.element_bytes;
  }
}

void add_columns(Arrays& arrays, std::string_view file) {
  if (file.size() < 12 || !file.starts_with("\x93NUMPY")) throw damaged("it does not start as one");
  const int version = static_cast<unsigned char>(file[6]);
  if (version < 1 || version > 3) throw damaged(text("version {} is not known", version));
  const size_t start = version == 1 ? 10 : 12;
  size_t length = 0;
  for (size_t k = start; k-- > 8;) length = length << 8 | static_cast<unsigned char>(file[k]);
  if (length > std::min(file.size() - start, limits::kLogLineBytes)) throw damaged("its header is incomplete");
  const std::string dictionary =
      version < 3 ? latin1_to_utf8(file.substr(start, length)) : std::string(file.substr(start, length));
  std::string_view words = dictionary;
  const Literal header = parse_literal(words);
  (header.at("descr").items.empty() ? add_matrix : add_records)(arrays, header, file.substr(start + length));
}

}  // namespace

Arrays open_npy(const Path& path) {
  const auto content = std::make_shared<std::string>(read_file(path, SIZE_MAX));
  Arrays arrays{.name = without_controls(path.string()), .owner = content};
  try {
    add_columns(arrays, *content);
  } catch (const InputError& error) {
    throw InputError(text("{}: {}", arrays.name, error.what()));
  }
  return arrays;
}

}  // namespace hjb::logs
