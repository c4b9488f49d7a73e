#include "graph/budget.h"

#include <algorithm>

namespace trefoil::graph {

Budget Budget::nested() {
  Budget inner = *this;
  inner.outer_ = outer_ != nullptr ? outer_ : this;
  return inner;
}

Status Budget::keep(const Status& refusal) {
  if (status_.ok()) status_ = refusal;
  return status_;
}

// Kernels' tables and rows of padding follow the extents of an empty tensor too.
Status Budget::admit(const TensorInfo& info) {
  auto bytes = static_cast<double>(element_size(info.data_type()));
  for (const std::int32_t extent : info.shape()) bytes *= std::max(extent, 1);
  if (bytes <= static_cast<double>(limits_.tensor_bytes)) return status_;
  return keep(failure(StatusCode::OutOfMemory, "a tensor is too large", info, "; the limit on tensor bytes is ",
                      limits_.tensor_bytes));
}

Status Budget::spend(std::uint64_t bytes) {
  bytes_ += bytes;
  if (bytes_ <= limits_.total_bytes) return status_;
  return keep(failure(StatusCode::OutOfMemory, "the model needs too much memory", "at least ", bytes_,
                      " bytes; the limit on total bytes is ", limits_.total_bytes));
}

Status Budget::count_node() { return outer_ != nullptr ? keep(outer_->count_node()) : admit_nodes(++nodes_); }

Status Budget::admit_nodes(std::uint64_t count) {
  if (count <= limits_.nodes) return status_;
  return keep(unsupported("the model has too many nodes", "the limit on nodes is ", limits_.nodes));
}

Status Budget::admit_nesting(int depth) {
  if (depth <= limits_.nesting) return status_;
  return keep(unsupported("graphs are nested too deeply", "the limit on nesting is ", limits_.nesting));
}

Status Budget::count_table(std::uint64_t entries) {
  if (outer_ != nullptr) return keep(outer_->count_table(entries));
  // The limit on nodes bounds the short ones. Raising the limit on total bytes makes room for more of the others.
  constexpr std::uint64_t kShort = 4096;
  constexpr std::uint64_t kTotalBytesPerEntry = 128;
  const std::uint64_t most = std::max(limits_.total_bytes, Limits{}.total_bytes) / kTotalBytesPerEntry;
  if (entries > kShort) table_entries_ += entries;
  if (table_entries_ <= most) return status_;
  return keep(failure(StatusCode::OutOfMemory, "the model's ranges and other tables are too long", "at least ",
                      table_entries_, " entries; the limit on total bytes allows ", most));
}

void Budget::earn_folding(std::size_t stored_elements) {
  if (outer_ != nullptr) return outer_->earn_folding(stored_elements);
  earned_.steps += kFoldingPerStoredElement.steps * static_cast<double>(stored_elements);
  earned_.bytes += kFoldingPerStoredElement.bytes * static_cast<double>(stored_elements);
}

bool Budget::pay_for_folding(FoldingCost cost, std::size_t stored_elements, bool must) {
  if (outer_ != nullptr) return outer_->pay_for_folding(cost, stored_elements, must);
  const auto fits = [&](FoldingCost allowance, double times = 1) {
    return cost.steps <= allowance.steps * times && cost.bytes <= allowance.bytes * times;
  };
  const bool is_earned = fits(earned_) && fits(kFoldingPerStoredElement, static_cast<double>(stored_elements));
  if (!is_earned && !fits(spare_) && !must) return false;
  FoldingCost& allowance = is_earned ? earned_ : spare_;
  allowance.steps -= cost.steps;
  allowance.bytes -= cost.bytes;
  return true;
}

}  // namespace trefoil::graph
