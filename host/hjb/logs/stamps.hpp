// The text of a cell as a time.
#pragma once

#include "hjb/logs/cells.hpp"
#include "hjb/logs/table.hpp"

namespace hjb::logs {

/// Reads the cells of one time column: numbers, with all the digits of an epoch time; numbers with a unit; times of
/// day; and dates, with or without a time.
class StampParser {
 public:
  /// Returns false for other text. The stamp is NaN for a missing value.
  bool read(std::string_view cell, CellParser& numbers);

  /// The last one read, without its date.
  long double stamp() const { return stamp_; }

  /// Tells the clock, which has just been given that stamp, its date and its unit.
  void describe(Clock& clock) const {
    if (form_ != Form::number) describe_text(clock);
  }

 private:
  enum class Form { number, seconds, dated, time_of_day, minutes_and_seconds, sixtieths };

  /// What follows the digits of a time: AM, PM or a zone.
  struct Suffix {
    std::string text;
    std::optional<int> half_day;  // 0 for AM, 1 for PM
    int offset_seconds = 0;
  };

  bool read_text(std::string_view cell, CellParser& numbers);
  bool read_time_of_day(std::string_view time, bool follows_date);
  bool read_suffix(std::string_view words);
  bool read_date(std::string_view words);
  void describe_text(Clock& clock) const;

  long double stamp_ = 0;
  Form form_ = Form::number;

  // These seldom change from row to row, and are slow to parse.
  std::string date_text_;
  Date date_;
  Suffix suffix_;
};

/// Whether a cell is a number or a time.
bool is_number(std::string_view cell);

/// Whether it is neither that nor a missing value.
bool is_text(std::string_view cell);

}  // namespace hjb::logs
