#include "hjb/logs/delimited.hpp"

#include <algorithm>
#include <array>

#include "hjb/base/error.hpp"
#include "hjb/base/limits.hpp"
#include "hjb/base/text.hpp"
#include "hjb/logs/cells.hpp"
#include "hjb/logs/header.hpp"

namespace hjb::logs {
namespace {

size_t unsigned_length(std::string_view cell) { return cell.size() - cell.starts_with('-'); }

class Reader {
 public:
  Reader(const Path& path, const Request& request)
      : request_(request),
        lines_(path),
        header_(find_header(lines_, request)),
        positions_(locate(header_.headings, request, text("{}, line {}", lines_.name(), header_.line))),
        table_(empty_table(lines_.name(), header_.headings, positions_)),
        row_(request.signals.size()) {
    std::error_code error;
    if (const auto size = std::filesystem::file_size(path, error); !error) file_bytes_ = size;
  }

  Table read() && {
    if (header_.has_rows) learn_layout();
    for (bool more = header_.has_rows; more; more = lines_.next()) read_line();
    if (const std::string doubt = parser_.doubt(header_.separator); !doubt.empty())
      throw InputError(text("{}: {}; save it with decimal points and no thousands separators", table_.name, doubt));
    if (parser_.saw_seconds()) table_.time.unit = "s";
    if (incomplete_ > 0)
      table_.notes.push_back(text("dropped {} commented out or short of the header's {} cells, first at line {}",
                                  counted(incomplete_, "line"), header_.headings.size(), first_incomplete_));
    return std::move(table_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(text("{}, line {}: {}", table_.name, lines_.number(), cause));
  }

  /// From the first row: whether rows start with an index that has no heading, and how many cells make a row whole.
  void learn_layout() {
    const std::string_view line = lines_.line();
    split(line, header_.separator, cells_);
    const size_t width = header_.headings.size();
    has_index_ = cells_.size() == width + 1 && !cells_.back().empty() && (cells_[0] == "0" || cells_[0] == "1") &&
                 (header_.is_indented || (line.starts_with('"') && !line.ends_with('"')));
    if (has_index_) cells_.erase(cells_.begin());
    last_wanted_ = std::max(positions_.time, positions_.run);
    for (const int k : positions_.signals) last_wanted_ = std::max(last_wanted_, k);
    // Remarks at the end of a row are often left out. Between blanks, a cell left out moves the rest.
    whole_ = header_.separator == kBlanks ? width : last_wanted_ + 1;
    for (size_t k = whole_; k < std::min(width, cells_.size()); ++k)
      if (is_number(cells_[k])) whole_ = k + 1;
  }

  void read_line() {
    const bool is_remark = is_comment(lines_.line());
    if (split(lines_.line(), header_.separator, cells_) == Quoting::unclosed && !is_remark) join_quoted_lines();
    if (has_index_ && !cells_.empty()) cells_.erase(cells_.begin());
    if (std::ranges::all_of(cells_, &std::string_view::empty)) {
      if (cells_.size() > 1 && !request_.time) start_run();  // without time stamps, it may stand for a sample
    } else if (is_remark) {
      if (!restates_header() && has_numbers()) drop_incomplete();
    } else if (!lines_.has_line_end() && is_cut_short()) {
      table_.notes.push_back(text("dropped line {}, the last, which is cut short", lines_.number()));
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
      throw InputError(text("{}, line {}: a quote is not closed: close it or remove it", table_.name, first));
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
    if (std::ranges::count(header_.units_rows, lines_.line()) > 0) return true;
    const std::vector<Heading> headings = headings_of(lines_.line(), header_.separator);
    const bool is_as_wide = headings.size() == header_.headings.size();
    if ((is_comment(lines_.line()) && !is_as_wide) || count_absent(headings, request_) > 0) return false;
    if (!is_as_wide || !std::ranges::equal(headings, header_.headings, {}, &Heading::folded, &Heading::folded))
      fail(text("this header differs from that on line {}: save each part as a file of its own", header_.line));
    start_run();
    return true;
  }

  /// Returns the position of a requested cell that is text, or -1.
  int parse_row() {
    if (const int k = positions_.time; k >= 0 && !parser_.read_time(cells_[k], stamp_)) return k;
    for (size_t i = 0; i < row_.size(); ++i) {
      const int k = positions_.signals[i];
      if (k < 0 || parser_.read_number(cells_[k], row_[i])) continue;
      if (!request_.lenient) return k;
      row_[i] = kMissing;
    }
    return -1;
  }

  /// Further cells are harmless if they are empty, or continue a remark in the last column.
  void check_width() const {
    const size_t width = header_.headings.size();
    if (cells_.size() <= width) return;
    if (std::all_of(cells_.begin() + width, cells_.end(), [](std::string_view cell) { return cell.empty(); })) return;
    if (is_text(cells_[width - 1]) || cells_[width].starts_with('#')) return;
    fail(text("{} cells, but the header on line {} names {}: name every column{}", cells_.size(), header_.line, width,
              header_.separator == ',' ? ", and separate the cells with ; if numbers have decimal commas" : ""));
  }

  [[noreturn]] void fail_at_cell(int k) const {
    check_width();
    const std::string_view cell = cells_[k];
    const bool is_grouped = std::ranges::count_if(cell, [](char c) { return c == ',' || c == '.' || c == ' '; }) > 1;
    fail(text("'{}' in column '{}' is not {}: {}", printable(cell), printable(header_.headings[k].text),
              k == positions_.time ? "a number or an ISO 8601 time" : "a number",
              is_grouped && cell.find_first_not_of("-0123456789,. ") == std::string_view::npos
                  ? "save the log without thousands separators"
                  : "correct it, or empty the cell to drop the row"));
  }

  void add_row() {
    if (const int k = positions_.run; k >= 0 && !cells_[k].empty() && cells_[k] != run_) {
      run_ = cells_[k];
      start_run();
    }
    if (positions_.time >= 0) table_.add_time(stamp_);
    for (size_t i = 0; i < row_.size(); ++i)
      if (positions_.signals[i] >= 0) table_.signals[i].values.push_back(row_[i]);
    if (table_.rows == 0) last_lengths_.fill(SIZE_MAX), first_row_at_ = lines_.bytes_read();
    last_lengths_[table_.rows % last_lengths_.size()] = unsigned_length(cells_[last_wanted_]);
    if (++table_.rows == kRowsToEstimate) reserve();
  }

  /// Saves copying the columns as they grow.
  void reserve() {
    const double rows = 1.1 * kRowsToEstimate * file_bytes_ / (lines_.bytes_read() - first_row_at_);
    if (table_.time.is_present()) table_.time.values.reserve(rows);
    for (Column& signal : table_.signals)
      if (signal.is_present()) signal.values.reserve(rows);
  }

  void start_run() {
    if (table_.starts.empty() || table_.starts.back() != table_.rows) table_.starts.push_back(table_.rows);
  }

  void drop_incomplete() {
    if (incomplete_++ == 0) first_incomplete_ = lines_.number();
    start_run();
  }

  static constexpr size_t kRowsToEstimate = 1 << 15;

  const Request& request_;
  Lines lines_;
  Header header_;
  Positions positions_;
  Table table_;
  CellParser parser_;

  bool has_index_ = false;
  int last_wanted_ = 0;
  size_t whole_ = 0, file_bytes_ = 0, first_row_at_ = 0;

  std::vector<std::string_view> cells_;
  std::string joined_, run_;
  long double stamp_ = 0;
  std::vector<double> row_;
  std::array<size_t, 8> last_lengths_{};  // of the last requested cell, in the latest rows
  size_t incomplete_ = 0, first_incomplete_ = 0;
};

}  // namespace

Table read_delimited(const Path& path, const Request& request) { return Reader(path, request).read(); }

}  // namespace hjb::logs
