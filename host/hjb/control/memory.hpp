// A controller's memory on the graph: each part takes the cells that it needs, and stores their next values.
#pragma once

#include "hjb/problem/formulas.hpp"

namespace hjb {

class Memory {
 public:
  struct Cells {
    Exprs values;
    size_t place;
  };

  /// `now` may be too short, as when the cells are first counted. The first cell is 0 until the first call is over.
  explicit Memory(Exprs now) : now_(std::move(now)), next_{1} {}

  /// As many cells as there are `initial` values, which they hold in the first call.
  Cells take(const Exprs& initial) {
    Cells cells{initial, next_.size()};
    for (Expr& value : cells.values) {
      if (next_.size() < now_.size()) value = select(now_[0], now_[next_.size()], value);
      next_.push_back(value);
    }
    return cells;
  }

  void store(const Cells& cells, const Exprs& values) { std::ranges::copy(values, next_.begin() + cells.place); }

  /// `value` and its last `rows` values, newest first.
  Exprs history(Expr value, int rows) {
    const Cells past = take(Exprs(rows, value));
    Exprs all = joined({value}, past.values);
    store(past, head(all, rows));
    return all;
  }

  /// `value` where it is usable, and else the last one that was, or `initial`.
  Expr last_usable(Expr value, Expr is_usable, Expr initial) {
    const Cells last = take({initial});
    const Expr result = select(is_usable, value, last.values[0]);
    store(last, {result});
    return result;
  }

  const Exprs& next() const { return next_; }

 private:
  Exprs now_, next_;
};

}  // namespace hjb
