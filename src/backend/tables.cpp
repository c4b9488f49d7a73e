#include "backend/tables.h"

#include "core/types.h"

namespace trefoil {

std::vector<Multiplier> make_table(const ConvolutionPlan& plan) {
  std::vector<Multiplier> table(is_quantized(plan.input.type) ? plan.output_channels() : 0);
  for (std::size_t c = 0; c < table.size(); ++c) table[c] = plan.multiplier(static_cast<std::int32_t>(c));
  return table;
}

std::vector<std::int16_t> make_table(const MapPlan& plan) {
  std::vector<std::int16_t> table(reference::map_table_size(plan));
  reference::fill_map_table(plan, table.data());
  return table;
}

std::vector<std::int32_t> make_table(const SoftmaxPlan& plan) {
  if (!is_quantized(plan.input.type)) return {};
  std::vector<std::int32_t> table(reference::kSoftmaxTableSize);
  reference::fill_softmax_table(plan, table.data());
  return table;
}

std::vector<ResizeSample> make_table(const ResizePlan& plan) {
  std::vector<ResizeSample> table(static_cast<std::size_t>(plan.y.output) + plan.x.output);
  reference::fill_resize_samples(plan, table.data());
  return table;
}

}  // namespace trefoil
