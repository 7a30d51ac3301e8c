#include "pieces.hpp"

#include <algorithm>
#include <map>

namespace hjb::gpu {
namespace {

class Cutter {
 public:
  explicit Cutter(const Program& whole)
      : whole_(whole), last_use_(whole.nodes.size()), slot_of_(whole.nodes.size()), slots_(whole.inputs) {
    for (int id = 0; id < std::ssize(whole.nodes); ++id)
      for (const int argument : whole.nodes[id].arguments()) last_use_[argument] = id;
  }

  int slots() const { return slots_; }

  /// The piece for the nodes from `first` to before `end`. Call it for each stretch in order.
  Piece next(int first, int end) {
    for (; !busy_.empty() && busy_.begin()->first < first; busy_.erase(busy_.begin()))
      free_.push_back(busy_.begin()->second);
    piece_ = {{0, whole_.parameters}};
    place_.clear();
    for (int id = first; id < end; ++id) {
      Node node = whole_.nodes[id];
      if (arity(node.op) == 0) continue;
      for (int k = 0; k < arity(node.op); ++k) node.operands[k] = place(node.operands[k]);
      add(id, node);
      if (last_use_[id] >= end) emit(id, {true, take_slot(id)});
    }
    for (int output = 0; output < whole_.width(); ++output)
      if (const int id = whole_.outputs[output]; id >= first && id < end) emit(id, {false, output});
    piece_.program.inputs = slots_;
    return std::move(piece_);
  }

 private:
  int add(int id, const Node& node) {
    piece_.program.nodes.push_back(node);
    return place_[id] = static_cast<int>(piece_.program.nodes.size()) - 1;
  }

  /// Where a node of the whole is in this piece. A leaf is copied, and an earlier piece's value is read from its slot.
  int place(int id) {
    if (const auto known = place_.find(id); known != place_.end()) return known->second;
    return add(id, arity(whole_.nodes[id].op) == 0 ? whole_.nodes[id] : Node{Op::input, {slot_of_[id]}});
  }

  void emit(int id, Piece::Target target) {
    piece_.program.outputs.push_back(place(id));
    piece_.targets.push_back(target);
  }

  int take_slot(int id) {
    if (free_.empty()) free_.push_back(slots_++);
    slot_of_[id] = free_.back();
    free_.pop_back();
    busy_.emplace(last_use_[id], slot_of_[id]);
    return slot_of_[id];
  }

  const Program& whole_;
  std::vector<int> last_use_, slot_of_;  // by node of the whole
  int slots_;
  std::multimap<int, int> busy_;  // slots, by the last node that reads them
  std::vector<int> free_;
  Piece piece_;
  std::map<int, int> place_;
};

}  // namespace

Pieces cut(const Program& whole, int length) {
  Cutter cutter(whole);
  Pieces pieces;
  const int size = static_cast<int>(whole.nodes.size());
  for (int first = 0; first < size; first += length)
    pieces.list.push_back(cutter.next(first, std::min(first + length, size)));
  pieces.slots = cutter.slots();
  return pieces;
}

}  // namespace hjb::gpu
