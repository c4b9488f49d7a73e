#pragma once

#include <trefoil/model.h>

#include "core/error.h"

namespace trefoil::graph {

/// Counts what a model asks for against its Limits. Ask before taking the memory.
///
/// The first excess is kept and comes back from every later call, so one that is ignored is not lost.
class Budget {
 public:
  /// With no limits, for what the app itself describes.
  Budget() = default;
  explicit Budget(const Limits& limits) : limits_(limits) {}

  const Limits& limits() const { return limits_; }
  const Status& status() const { return status_; }

  Status admit(const TensorInfo& info);
  Status spend(std::uint64_t bytes);
  Status count_node() { return admit_nodes(++nodes_); }
  Status admit_nodes(std::uint64_t count);
  Status admit_nesting(int depth);

 private:
  Status keep(const Status& refusal);

  Limits limits_{UINT64_MAX, UINT64_MAX, UINT64_MAX, INT32_MAX};
  std::uint64_t bytes_ = 0;
  std::uint64_t nodes_ = 0;
  Status status_;
};

}  // namespace trefoil::graph
