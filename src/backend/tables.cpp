#include "backend/tables.h"

#include "core/types.h"
#include "reference/formula.h"

namespace trefoil {

std::vector<Multiplier> make_table(const ConvolutionPlan& plan) {
  std::vector<Multiplier> table(is_quantized(plan.input.type) ? plan.output_channels() : 0);
  for (std::size_t c = 0; c < table.size(); ++c) table[c] = plan.multiplier(static_cast<std::int32_t>(c));
  return table;
}

std::vector<std::int16_t> make_table(const MapPlan& plan) {
  std::vector<std::int16_t> table(reference::map_table_size(plan));
  reference::fill_map_table(plan, table.data());
  // Not in fill_map_table, which would bring every function of the C library into firmware that is built by hand.
  for (int i = 0; plan.tabulates && i < 256; ++i) {
    const int stored = plan.input.type == DataType::QASYMM8 || i < 128 ? i : i - 256;
    // Rounded to float as by Dequantize, which decides the side of a step in Floor or Ceil that it falls on.
    const double x = plan.input.scale * static_cast<float>(stored - plan.input.zero_point);
    const double steps = reference::typed::real_formula(plan.formula, x, 0.0) / plan.output.scale;
    table[i] = static_cast<std::int16_t>(quantize(static_cast<float>(steps), 1, plan.stage));
  }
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
