#pragma once

#include <trefoil/model.h>

#include <cmath>

#include "core/error.h"

namespace trefoil::graph {

/// What computing constants takes. A step is about one call of a scalar function such as the sine.
struct FoldingCost {
  double steps = 0;
  double bytes = 0;
};

/// Counts what a model asks for against its Limits. Ask before taking the memory.
///
/// The first excess is kept and comes back from every later call, so one that is ignored is not lost.
class Budget {
 public:
  /// With no limits, for what the app itself describes.
  Budget() = default;
  explicit Budget(const Limits& limits) : limits_(limits), spare_(kSpareFolding) {}

  /// For a graph inside this one. Its work is charged here too, even if it fails, so that graphs which call each other
  /// cannot multiply it. This budget must outlive it.
  Budget nested();

  const Limits& limits() const { return limits_; }
  std::uint64_t bytes() const { return bytes_; }
  const Status& status() const { return status_; }

  Status admit(const TensorInfo& info);
  Status spend(std::uint64_t bytes);
  Status count_node();
  Status admit_nodes(std::uint64_t count);
  Status admit_nesting(int depth);
  /// For a table that an importer works out, such as a range. Unlike a node, it cannot be left to the run.
  Status count_table(std::uint64_t entries);

  // Folding has two allowances. One grows with the weights that the model stores, and pays for converting and
  // reordering them. A fixed one pays for the rest, such as masks, which a few bytes of a file can make as large as
  // they like.

  void earn_folding(std::size_t stored_elements);
  /// Pays for a node that derives from a stored constant of so many elements, if it can or else if it `must`.
  bool pay_for_folding(FoldingCost cost, std::size_t stored_elements, bool must);
  bool is_folding_overdrawn() const { return spare_.steps < 0 || spare_.bytes < 0; }

 private:
  static constexpr FoldingCost kSpareFolding{1 << 24, 1 << 27};
  static constexpr FoldingCost kFoldingPerStoredElement{16, 64};

  Status keep(const Status& refusal);

  Budget* outer_ = nullptr;
  Limits limits_{UINT64_MAX, UINT64_MAX, UINT64_MAX, INT32_MAX, UINT64_MAX};
  std::uint64_t bytes_ = 0;
  std::uint64_t nodes_ = 0;
  std::uint64_t table_entries_ = 0;
  FoldingCost earned_;
  FoldingCost spare_{HUGE_VAL, HUGE_VAL};
  Status status_;
};

}  // namespace trefoil::graph
