#pragma once

#include "graph/planning/schedule.h"

namespace trefoil::graph {

/// The descriptors of a graph's values for the current shapes. They start as the examples.
class Descriptors {
 public:
  Descriptors(const Graph& graph, const Schedule& schedule);

  const TensorInfo& operator[](ValueId id) const { return entry(id).info; }
  /// From its first byte to just past its last.
  std::size_t bytes(ValueId id) const { return entry(id).bytes; }
  /// Grows whenever the descriptor changes.
  std::uint64_t version(ValueId id) const { return entry(id).version; }

  /// Evaluates the value's symbolic shape, and holds it to the limits.
  Status update(ValueId id);
  bool is_up_to_date(ValueId id) const { return entry(id).evaluated_for == numbers.version(); }
  /// Sets the variables that come from the value, and checks that the rest of `actual` is as the graph expects.
  Status take(ValueId id, const TensorInfo& actual);

  SymbolValues numbers;

 private:
  struct Entry {
    TensorInfo info;
    std::size_t bytes;
    std::uint64_t version;
    std::uint64_t evaluated_for = UINT64_MAX;  ///< a version of `numbers`
  };

  const Entry& entry(ValueId id) const { return entries_[schedule_->descriptor_of[id]]; }
  Result<Dims> evaluate(const SymbolicShape& symbolic);
  Status evaluate(const Value& value, Entry& known);

  const Graph* graph_;
  const Schedule* schedule_;
  std::vector<Entry> entries_;
};

}  // namespace trefoil::graph
