#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {
namespace {

// Gaussian elimination with partial pivoting, which overwrites the matrix.
float product_of_pivots(float* matrix, std::int32_t size) {
  const auto row = [&](std::int32_t index) { return matrix + index * size; };
  double result = 1;
  for (std::int32_t step = 0; step < size; ++step) {
    std::int32_t best = step;
    for (std::int32_t other = step + 1; other < size; ++other) {
      if (std::isnan(row(other)[step]) || std::abs(row(other)[step]) > std::abs(row(best)[step])) best = other;
    }
    if (best != step) std::swap_ranges(row(step), row(step + 1), row(best));
    const float pivot = row(step)[step];
    if (pivot == 0) return 0;
    result *= best != step ? -pivot : pivot;
    for (std::int32_t other = step + 1; other < size; ++other) {
      const float factor = row(other)[step] / pivot;
      for (std::int32_t column = step + 1; column < size; ++column) row(other)[column] -= factor * row(step)[column];
    }
  }
  return static_cast<float>(result);
}

// (matrices) -> (determinants, scratch)
void find_determinants(LambdaInputs inputs, LambdaOutputs outputs) {
  const std::size_t area = outputs[1].info->element_count();
  auto* scratch = static_cast<float*>(outputs[1].data);
  for (std::size_t i = 0; i < outputs[0].info->element_count(); ++i) {
    std::copy_n(static_cast<const float*>(inputs[0].data) + i * area, area, scratch);
    static_cast<float*>(outputs[0].data)[i] = product_of_pivots(scratch, outputs[1].info->shape()[0]);
  }
}

}  // namespace

ValueId determinant(Builder& b, ValueId matrices) {
  if (!check_float(b, matrices)) return kNoValue;
  const SymbolicShape shape = b.dims(matrices);
  if (shape.rank() < 2 || !b.graph().assume(equal(shape[shape.rank() - 2], shape.back()))) {
    return b.fail(invalid("the last two axes must make square matrices", "got ", shape.example()));
  }
  const Builder::HostOutput determinants{SymbolicShape(shape.begin(), shape.end() - 2), DataType::F32};
  const Builder::HostOutput scratch{{shape.back(), shape.back()}, DataType::F32};
  const std::vector<ValueId> results =
      on_host_for_any_shapes(b, {b.convert(matrices, DataType::F32)}, {determinants, scratch}, find_determinants);
  return b.convert(results[0], b.type(matrices));
}

}  // namespace trefoil::decompositions
