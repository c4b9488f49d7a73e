#include "graph/budget.h"

#include <algorithm>

namespace trefoil::graph {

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

Status Budget::admit_nodes(std::uint64_t count) {
  if (count <= limits_.nodes) return status_;
  return keep(unsupported("the model has too many nodes", "the limit on nodes is ", limits_.nodes));
}

Status Budget::admit_nesting(int depth) {
  if (depth <= limits_.nesting) return status_;
  return keep(unsupported("graphs are nested too deeply", "the limit on nesting is ", limits_.nesting));
}

}  // namespace trefoil::graph
