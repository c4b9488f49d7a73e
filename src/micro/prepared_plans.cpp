#include "micro/prepared_plans.h"

#include "micro/unpacked_layers.h"
#include "reference/reference.h"

namespace trefoil::micro::detail {
namespace {

const void* data(InputTensors inputs, std::size_t index) {
  return index < inputs.size() && inputs[index] != nullptr ? inputs[index]->data() : nullptr;
}

template <class Entry, class Plan>
const Entry* table(const PreparedPlan<Plan>& prepared) {
  return static_cast<const Entry*>(prepared.table);
}

// On a host, a plan would keep them alive for ever.
void drop_channel_scales(ConvolutionPlan& plan) {
  plan.weight_quantization = {plan.weight_quantization.scale(), plan.weight_quantization.zero_point()};
}

const Multiplier* take_multipliers(ConvolutionPlan& plan, Preparation& preparation) {
  auto* multipliers = preparation.take<Multiplier>(is_quantized(plan.input.type) ? plan.output_channels() : 0);
  if (multipliers != nullptr) {
    for (std::int32_t c = 0; c < plan.output_channels(); ++c) multipliers[c] = plan.multiplier(c);
  }
  drop_channel_scales(plan);
  return multipliers;
}

// All the mantissas, and then all the exponents.
const std::int32_t* take_factors(ConvolutionPlan& plan, Preparation& preparation) {
  const std::int32_t channels = plan.output_channels();
  auto* mantissas = preparation.take<std::int32_t>(std::uint64_t{1} * channels + divide_up<std::int32_t>(channels, 4));
  for (std::int32_t c = 0; mantissas != nullptr && c < channels; ++c) {
    const Multiplier factor = plan.multiplier(c);
    mantissas[c] = factor.mantissa;
    reinterpret_cast<std::int8_t*>(mantissas + channels)[c] = static_cast<std::int8_t>(factor.exponent);
  }
  drop_channel_scales(plan);
  return mantissas;
}

std::uint64_t macs(const ConvolutionPlan& plan) {
  // A transposed convolution applies its window once for each input pixel.
  const std::uint64_t pixels = plan.transposed ? plan.y.input * plan.x.input : plan.y.output * plan.x.output;
  return pixels * plan.batch * plan.taps() * plan.group_inputs * plan.output_channels();
}

}  // namespace

void add_plan(ConvolutionPlan plan, Preparation& preparation) {
  const bool is_tuned = has_unpacked_kernel(plan);
  preparation.works_in_place = is_tuned && works_in_place(plan);
  const void* factors =
      is_tuned ? static_cast<const void*>(take_factors(plan, preparation)) : take_multipliers(plan, preparation);
  preparation.add(plan, factors, macs(plan));
}

void run_plan(const PreparedPlan<ConvolutionPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  if (has_unpacked_kernel(prepared.plan)) {
    const auto* mantissas = table<std::int32_t>(prepared);
    const ChannelFactors factors{mantissas,
                                 reinterpret_cast<const std::int8_t*>(mantissas + prepared.plan.output_channels()),
                                 static_cast<const std::int32_t*>(data(inputs, 2))};
    return run_unpacked(prepared.plan, inputs[0]->data<std::int8_t>(), inputs[1]->data<std::int8_t>(), factors,
                        outputs[0]->data<std::int8_t>());
  }
  reference::convolution(prepared.plan, data(inputs, 0), data(inputs, 1),
                         {table<Multiplier>(prepared), data(inputs, 2)}, outputs[0]->data());
}

void add_plan(MatMulPlan plan, Preparation& preparation) {
  const Multiplier* multipliers = take_multipliers(plan.product, preparation);
  preparation.add(plan, multipliers, macs(plan.product) * plan.batches.count());
}

void run_plan(const PreparedPlan<MatMulPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  reference::matmul(prepared.plan, table<Multiplier>(prepared), data(inputs, 0), data(inputs, 1), outputs[0]->data());
}

void add_plan(const BinaryPlan& plan, Preparation& preparation) { preparation.add(plan, nullptr); }

void run_plan(const PreparedPlan<BinaryPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  if (has_unpacked_kernel(prepared.plan)) {
    return run_unpacked(prepared.plan, inputs[0]->data<std::int8_t>(), inputs[1]->data<std::int8_t>(),
                        static_cast<const std::int8_t*>(data(inputs, 2)), outputs[0]->data<std::int8_t>());
  }
  reference::binary(prepared.plan, data(inputs, 0), data(inputs, 1), data(inputs, 2), outputs[0]->data());
}

void add_plan(const MapPlan& plan, Preparation& preparation) {
  auto* entries = preparation.take<std::int16_t>(reference::map_table_size(plan));
  if (entries != nullptr) reference::fill_map_table(plan, entries);
  preparation.add(plan, entries);
}

void run_plan(const PreparedPlan<MapPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  reference::map(prepared.plan, table<std::int16_t>(prepared), data(inputs, prepared.plan.source), outputs[0]->data());
}

void add_plan(const PoolPlan& plan, Preparation& preparation) { preparation.add(plan, nullptr); }

void run_plan(const PreparedPlan<PoolPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  const auto* input = inputs[0]->data<std::int8_t>();
  auto* output = outputs[0]->data<std::int8_t>();
  const bool is_aligned = (reinterpret_cast<std::uintptr_t>(input) | reinterpret_cast<std::uintptr_t>(output)) % 4 == 0;
  if (prepared.plan.type == DataType::QASYMM8_SIGNED && is_aligned) return run_unpacked(prepared.plan, input, output);
  reference::pool(prepared.plan, input, output);
}

void add_plan(const MeanPlan& plan, Preparation& preparation) { preparation.add(plan, nullptr); }

void run_plan(const PreparedPlan<MeanPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  reference::mean(prepared.plan, data(inputs, 0), outputs[0]->data());
}

void add_plan(const SoftmaxPlan& plan, Preparation& preparation) {
  auto* entries = preparation.take<std::int32_t>(is_quantized(plan.input.type) ? reference::kSoftmaxTableSize : 0);
  if (entries != nullptr) reference::fill_softmax_table(plan, entries);
  preparation.add(plan, entries);
}

void run_plan(const PreparedPlan<SoftmaxPlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  reference::softmax(prepared.plan, table<std::int32_t>(prepared), data(inputs, 0), outputs[0]->data());
}

void add_plan(const ResizePlan& plan, Preparation& preparation) {
  auto* samples = preparation.take<ResizeSample>(static_cast<std::uint64_t>(plan.y.output) + plan.x.output);
  if (samples != nullptr) reference::fill_resize_samples(plan, samples);
  preparation.add(plan, samples);
}

void run_plan(const PreparedPlan<ResizePlan>& prepared, InputTensors inputs, OutputTensors outputs) {
  reference::resize(prepared.plan, table<ResizeSample>(prepared), data(inputs, 0), outputs[0]->data());
}

void add_plan(const RecurrentPlan& plan, Preparation& preparation) {
  const auto rows = static_cast<std::uint64_t>(plan.gates) * plan.units;
  preparation.add(plan, nullptr, rows * (plan.depth + plan.units) * plan.steps * plan.batch);
}

void add_plan(const SvdfPlan& plan, Preparation& preparation) {
  const auto filters = static_cast<std::uint64_t>(plan.rank) * plan.units;
  preparation.add(plan, nullptr, filters * (plan.depth + plan.memory) * plan.batch);
}

}  // namespace trefoil::micro::detail
