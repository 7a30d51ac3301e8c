#include "hjb/base/json.hpp"

#include <nlohmann/json.hpp>

#include "hjb/base/error.hpp"
#include "hjb/base/text.hpp"

namespace hjb {

Json json_list(const Vector& vector) { return std::vector<double>(vector.begin(), vector.end()); }

Json json_rows(const Matrix& matrix) {
  if (matrix.cols() == 0) return std::vector(matrix.rows(), Json::array());  // Eigen would offset a null pointer
  Json rows = Json::array();
  for (const auto& row : matrix.rowwise()) rows.push_back(json_list(row));
  return rows;
}

Matrix matrix_from_json(const Json& json, Index rows, Index columns) {
  const auto is_row = [&](const Json& row) {
    return row.is_array() && std::ssize(row) == columns && std::ranges::all_of(row, &Json::is_number);
  };
  if (!json.is_array() || std::ssize(json) != rows || !std::ranges::all_of(json, is_row))
    throw InputError(text("expected {} rows of {} numbers", rows, columns));
  return Matrix::NullaryExpr(rows, columns, [&](Index i, Index j) { return json[i][j].get<double>(); });
}

std::string json_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json parse_json(std::string_view content) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 16) throw InputError("it is nested too deeply");
    return true;
  };
  try {
    return Json::parse(content, limit_depth);
  } catch (const Json::exception& error) {
    throw InputError(text("it is not valid JSON: {:.200}", error.what()));
  }
}

}  // namespace hjb
