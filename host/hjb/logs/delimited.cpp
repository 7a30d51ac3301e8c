#include "hjb/logs/delimited.hpp"

#include <algorithm>
#include <array>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/header.hpp"
#include "hjb/logs/locate.hpp"
#include "hjb/logs/stamps.hpp"

namespace hjb::logs {
namespace {

size_t unsigned_length(std::string_view cell) { return cell.size() - cell.starts_with('-'); }

class Reader {
 public:
  Reader(const Path& path, const Request& request)
      : request_(request),
        lines_(path),
        header_(find_header(lines_, request)),
        tables_(header_.tables(request, lines_.name())),
        stamps_(tables_.size()),
        row_(request.signals.size()) {
    std::error_code error;
    if (const auto size = std::filesystem::file_size(path, error); !error) file_bytes_ = size;
  }

  std::vector<Table> read() && {
    learn_layout();
    lines_.rewind(header_.first_row);
    lines_.stop_keeping();
    while (lines_.next()) read_line();
    if (const std::string ambiguity = parser_.ambiguity(header_.separator); !ambiguity.empty())
      throw InputError(
          text("{}: {}; save it with decimal points and no thousands separators", lines_.name(), ambiguity));
    if (header_.is_numbered() && tables_[0].headings != texts_of(header_.headings))
      note(text("it has no header, so its columns are taken as {}", join(tables_[0].headings)));
    if (header_.settings > 0) note(text("skipped {} of settings below the header", counted(header_.settings, "row")));
    if (incomplete_ > 0)
      note(text("dropped {} commented out or short of the header's {} cells, first at line {}",
                counted(incomplete_, "line"), header_.headings.size(), first_incomplete_));
    return std::move(tables_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(text("{}, line {}: {}", lines_.name(), lines_.number(), cause));
  }

  void note(std::string words) { tables_[0].notes.push_back(std::move(words)); }

  /// From the first row: whether rows start with an index that has no heading, and how many cells make a row whole.
  void learn_layout() {
    for (const Table& table : tables_) {
      last_wanted_ = std::max({last_wanted_, table.time.position, table.run.position});
      for (const Column& signal : table.signals) last_wanted_ = std::max(last_wanted_, signal.position);
    }
    // Remarks at the end of a row are often left out. Between blanks, a cell left out moves the rest.
    const size_t width = header_.headings.size();
    whole_ = header_.separator == kBlanks ? width : last_wanted_ + 1;
    lines_.rewind(header_.first_row);
    if (!lines_.next()) return;
    const std::string_view line = lines_.line();
    split(line, header_.separator, cells_);
    has_index_ = cells_.size() == width + 1 && !cells_.back().empty() && (cells_[0] == "0" || cells_[0] == "1") &&
                 (header_.is_indented || (line.starts_with('"') && !line.ends_with('"')));
    if (has_index_) cells_.erase(cells_.begin());
    for (size_t k = whole_; k < std::min(width, cells_.size()); ++k)
      if (is_number(cells_[k])) whole_ = k + 1;
    omits_empty_cells_ =
        header_.separator != kBlanks && (request_.lenient || tables_.size() > 1 || has_many_short_rows());
  }

  /// Some loggers end a row at its last reading. Rows that a fault has cut short are rare.
  bool has_many_short_rows() {
    constexpr size_t kSampledRows = 100;
    constexpr size_t kFewestShort = 10;
    size_t short_rows = 0;
    for (size_t k = 0; k < kSampledRows && lines_.bytes_read() < 2 * limits::kLogPreambleBytes && lines_.next(); ++k) {
      split(lines_.line(), header_.separator, cells_);
      short_rows += cells_.size() > 1 && cells_.size() < whole_ && is_number(cells_.back());
    }
    return short_rows >= kFewestShort;
  }

  void read_line() {
    const bool is_remark = is_comment(lines_.line());
    if (split(lines_.line(), header_.separator, cells_) == Quoting::unclosed && !is_remark) join_quoted_lines();
    if (has_index_ && !cells_.empty()) cells_.erase(cells_.begin());
    if (omits_empty_cells_ && cells_.size() > 1 && cells_.size() < whole_ && lines_.has_line_end() &&
        is_number(cells_.back()))
      cells_.resize(whole_);
    if (std::ranges::all_of(cells_, &std::string_view::empty)) {
      if (cells_.size() > 1 && !request_.has_clock()) ++tables_[0].rows;  // it stands for a sample without readings
    } else if (is_remark) {
      if (!restates_header() && has_numbers()) drop_incomplete();
    } else if (!lines_.has_line_end() && is_cut_short()) {
      note(text("dropped line {}, the last, which is cut short", lines_.number()));
    } else if (cells_.size() < whole_) {
      if (!restates_header()) drop_incomplete();
    } else if (const int bad = parse_row(); bad < 0) {
      check_width();
      add_row();
    } else if (!restates_header()) {
      fail_at_cell(bad);
    }
  }

  /// A quoted cell may hold line ends. A stray quote must not swallow the rows after it.
  void join_quoted_lines() {
    constexpr size_t kMostLines = 100;
    const size_t first = lines_.number();
    joined_ = lines_.line();
    Quoting quoting = Quoting::unclosed;
    while (quoting == Quoting::unclosed && lines_.number() < first + kMostLines &&
           joined_.size() < limits::kLogLineBytes) {
      if (!lines_.has_line_end()) return cells_.assign(1, joined_);
      if (!lines_.next()) break;
      if (split(lines_.line(), header_.separator, cells_) == Quoting::sound && has_numbers() &&
          lines_.line().find('"') == std::string_view::npos)
        break;
      quoting = split((joined_ += '\n') += lines_.line(), header_.separator, cells_);
    }
    if (quoting != Quoting::sound)
      throw InputError(text("{}, line {}: a quote is not closed: close it or remove it", lines_.name(), first));
  }

  bool has_numbers() const { return cells_.size() >= whole_ && is_number(cells_[last_wanted_]); }

  /// For a last line without a line end. Many whole files end so, and a number cut short is still a number: it is
  /// taken as cut if it is shorter than those above it.
  bool is_cut_short() {
    if (cells_.size() < whole_) return true;
    if (std::ssize(cells_) > last_wanted_ + 1) return false;
    return parse_row() >= 0 || unsigned_length(cells_.back()) < std::ranges::min(last_lengths_);
  }

  /// Logs that were joined end to end repeat their headers.
  bool restates_header() {
    if (header_.rows_below.contains(lines_.line())) return true;
    if (header_.is_numbered()) return false;
    const Headings headings = headings_of(lines_.line(), header_.separator);
    const bool is_as_wide = headings.size() == header_.headings.size();
    if ((is_comment(lines_.line()) && !is_as_wide) || !header_.is_matched_by(match(headings, request_))) return false;
    if (!is_as_wide || !std::ranges::equal(headings, header_.headings, {}, &Heading::folded, &Heading::folded))
      fail(text("this header differs from that on line {}: save each part as a file of its own", header_.line));
    start_run();
    return true;
  }

  /// Returns the position of a requested cell that is text, or -1.
  int parse_row() {
    for (size_t t = 0; t < tables_.size(); ++t) {
      if (const int k = tables_[t].time.position; k >= 0 && !stamps_[t].read(cells_[k], parser_)) return k;
      for (size_t i = 0; i < row_.size(); ++i) {
        const int k = tables_[t].signals[i].position;
        if (k >= 0 && !parser_.read_number(cells_[k], row_[i]) && !request_.lenient) return k;
      }
    }
    return -1;
  }

  /// Further cells are harmless if they are empty, or continue a remark in the last column.
  void check_width() const {
    const size_t width = header_.headings.size();
    if (cells_.size() <= width) return;
    if (std::all_of(cells_.begin() + width, cells_.end(), [](std::string_view cell) { return cell.empty(); })) return;
    if (is_text(cells_[width - 1]) || cells_[width].starts_with('#')) return;
    if (header_.is_numbered()) fail(text("{} cells, but the rows above have {}", cells_.size(), width));
    fail(text("{} cells, but the header on line {} names {}: name every column{}", cells_.size(), header_.line, width,
              header_.separator == ',' ? ", and separate the cells with ; if numbers have decimal commas" : ""));
  }

  [[noreturn]] void fail_at_cell(int k) const {
    check_width();
    const std::string_view cell = cells_[k];
    const bool is_grouped = std::ranges::count_if(cell, [](char c) { return c == ',' || c == '.' || c == ' '; }) > 1;
    const bool is_clock = std::ranges::any_of(tables_, [&](const Table& table) { return table.time.position == k; });
    fail(text("'{}' in column '{}' is not {}: {}", printable(cell), printable(header_.headings[k].text),
              is_clock ? "a number, or a time in a form such as ISO 8601" : "a number",
              is_grouped && cell.find_first_not_of("-0123456789,. ") == std::string_view::npos
                  ? "save the log without thousands separators"
                  : "correct it, or empty the cell if there was no reading"));
  }

  void add_row() {
    if (const int k = tables_[0].run.position; k >= 0 && !cells_[k].empty() && cells_[k] != run_) {
      run_ = cells_[k];
      start_run();
    }
    for (size_t t = 0; t < tables_.size(); ++t)
      if (tables_[t].add_row(stamps_[t].stamp(), [&](size_t i) { return row_[i]; }))
        stamps_[t].describe(tables_[t].time);
    if (rows_ == 0) {
      last_lengths_.fill(SIZE_MAX);
      first_row_at_ = lines_.bytes_read();
    }
    last_lengths_[rows_ % last_lengths_.size()] = unsigned_length(cells_[last_wanted_]);
    if (++rows_ == kRowsToEstimate)
      for (Table& table : tables_) table.reserve(1.1 * file_bytes_ / (lines_.bytes_read() - first_row_at_));
    if (rows_ % kRowsToEstimate == 0)
      request_.progress.fraction(static_cast<double>(lines_.bytes_read()) /
                                 static_cast<double>(std::max(file_bytes_, lines_.bytes_read())));
  }

  void start_run() {
    for (Table& table : tables_) table.start_run();
  }

  void drop_incomplete() {
    if (incomplete_++ == 0) first_incomplete_ = lines_.number();
    start_run();
  }

  const Request& request_;
  Lines lines_;
  Header header_;
  std::vector<Table> tables_;
  std::vector<StampParser> stamps_;  // for each table
  CellParser parser_;

  bool has_index_ = false;
  bool omits_empty_cells_ = false;
  int last_wanted_ = 0;
  size_t whole_ = 0, file_bytes_ = 0, first_row_at_ = 0;

  std::vector<std::string_view> cells_;
  std::string joined_, run_;
  size_t rows_ = 0;
  std::vector<double> row_;
  std::array<size_t, 8> last_lengths_{};  // of the last requested cell, in the latest rows
  size_t incomplete_ = 0, first_incomplete_ = 0;
};

}  // namespace

std::vector<Table> read_delimited(const Path& path, const Request& request) { return Reader(path, request).read(); }

}  // namespace hjb::logs
