#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>

#include "ops/recurrent_checks.h"

namespace trefoil::ops {
namespace {

using Kind = RecurrentPlan::Kind;

enum Input : std::uint8_t { kInput, kWeights, kRecurrentWeights, kBias, kState, kCell };

int gates_of(const op::LSTM& op) { return op.coupled_gates ? 3 : 4; }

std::int32_t batch_of(const Shape& input, bool time_major) { return input[time_major && input.rank() == 3 ? 1 : 0]; }

float scale_of_row(const TensorInfo& weights, std::int32_t row) {
  const QuantizationInfo& quantization = weights.quantization();
  return weights.data_type() == DataType::QSYMM8_PER_CHANNEL ? quantization.channel_scales()[row]
                                                             : quantization.scale();
}

Status check_gate_weights(const char* name, const TensorInfo* weights, DataType input, const Shape& shape,
                          std::int32_t units) {
  TREFOIL_TRY(check_input(name, weights));
  const bool is_per_channel = !is_float(input) && weights->data_type() == DataType::QSYMM8_PER_CHANNEL;
  TREFOIL_TRY(check_tensor(name, weights, shape, is_per_channel ? DataType::QSYMM8_PER_CHANNEL : input));
  if (!is_per_channel) return check_symmetric(name, *weights);
  if (weights->quantization().channel_scales().size() != static_cast<std::size_t>(shape[0])) {
    return invalid("one scale per row is needed", name, " is ", *weights);
  }
  for (std::int32_t row = 0; row < shape[0]; ++row) {
    if (scale_of_row(*weights, row) == scale_of_row(*weights, row - row % units)) continue;
    return unsupported("scales may differ only between gates", name, " has a new one at row ", row, "; a gate has ",
                       units, " rows");
  }
  return {};
}

// All but an LSTM's cell.
Status infer_sequence(Kind kind, int gates, bool time_major, Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_TRY(check_recurrent(inputs, outputs.size(), kind == Kind::Lstm ? 3 : 2));
  const DataType type = inputs[kInput]->data_type();
  Shape shape = inputs[kInput]->shape();
  if (shape.rank() != 2 && shape.rank() != 3) {
    return invalid("wrong rank", "input has shape ", shape, "; expected rank 3, or 2 for one step");
  }
  TREFOIL_TRY(check_matrix("state", inputs[kState]));
  const TensorInfo& state = *inputs[kState];
  const std::int32_t units = state.shape()[1];
  TREFOIL_TRY(check_tensor("state", &state, {batch_of(shape, time_major), units}, type));
  const std::int32_t rows = saturate(std::int64_t{gates} * units);
  TREFOIL_TRY(check_gate_weights("weights", inputs[kWeights], type, {rows, last_extent(shape)}, units));
  TREFOIL_TRY(check_gate_weights("recurrent weights", inputs[kRecurrentWeights], type, {rows, units}, units));
  TREFOIL_TRY(check_bias(inputs[kBias], kind == Kind::Gru ? Shape{2, rows} : Shape{rows}, type));
  shape[shape.rank() - 1] = units;
  TREFOIL_TRY(settle_output_like(outputs[0], shape, state));
  return settle_output_like(outputs[1], state.shape(), state);
}

// 0 unless the scale is a power of two in range. Converters write some, such as 8 / 32767, that are only nearly one.
int fraction_bits(float scale) {
  for (int bits = 9; bits <= 15; ++bits) {
    if (std::fabs(scale * static_cast<float>(1 << bits) - 1) < 7e-4F) return bits;
  }
  return 0;
}

// The factors are computed in float, as TFLite's are.
RecurrentPlan lower_sequence(Kind kind, int gates, bool time_major, Inputs inputs, const TensorInfo& output) {
  const Shape& shape = inputs[kInput]->shape();
  RecurrentPlan plan;
  plan.kind = kind;
  plan.type = output.data_type();
  plan.batch = batch_of(shape, time_major);
  plan.steps = product(shape, 0, shape.rank() - 1) / plan.batch;
  plan.depth = last_extent(shape);
  plan.units = last_extent(output.shape());
  plan.gates = gates;
  plan.time_major = time_major;
  plan.stage = output_stage(output);
  if (is_float(plan.type)) return plan;

  const QuantizationInfo& input = inputs[kInput]->quantization();
  const float state_scale = output.quantization().scale();
  plan.input_zero_point = input.zero_point();
  for (int gate = 0; gate < gates; ++gate) {
    const std::int32_t row = gate * plan.units;
    plan.input_factors[gate] = Multiplier::from(scale_of_row(*inputs[kWeights], row) * input.scale() * 0x1p12F);
    plan.state_factors[gate] = Multiplier::from(scale_of_row(*inputs[kRecurrentWeights], row) * state_scale * 0x1p12F);
  }
  plan.factor = Multiplier::from(static_cast<float>((kind == Kind::Lstm ? 0x1p-30 : 0x1p-15) / state_scale));
  return plan;
}

}  // namespace

Status infer(const op::RNN& op, Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_TRY(check_activation(op.activation));
  TREFOIL_TRY(infer_sequence(Kind::Rnn, 1, op.time_major, inputs, outputs));
  if (op.activation.kind == Activation::Kind::Tanh) return {};
  if (op.activation.kind == Activation::Kind::Clamp && is_float(outputs[0].data_type())) return {};
  return unsupported("the activation must be tanh, or for floats a clamp such as ReLU");
}

RecurrentPlan lower(const op::RNN& op, Inputs inputs, const TensorInfo& output) {
  RecurrentPlan plan = lower_sequence(Kind::Rnn, 1, op.time_major, inputs, output);
  plan.is_linear = op.activation.kind == Activation::Kind::Clamp;
  plan.stage = output_stage(output, op.activation);
  return plan;
}

Status infer(const op::GRU& op, Inputs inputs, Span<TensorInfo> outputs) {
  return infer_sequence(Kind::Gru, 3, op.time_major, inputs, outputs);
}

RecurrentPlan lower(const op::GRU& op, Inputs inputs, const TensorInfo& output) {
  return lower_sequence(Kind::Gru, 3, op.time_major, inputs, output);
}

Status infer(const op::LSTM& op, Inputs inputs, Span<TensorInfo> outputs) {
  if (!(op.cell_clip >= 0)) return invalid("the cell's clip must be positive, or 0 for none", "got ", op.cell_clip);
  TREFOIL_TRY(infer_sequence(Kind::Lstm, gates_of(op), op.time_major, inputs, outputs));
  const DataType type = outputs[0].data_type();
  const TensorInfo* cell = inputs[kCell];
  TREFOIL_TRY(check_tensor("cell", cell, inputs[kState]->shape(), is_float(type) ? type : DataType::QSYMM16));
  if (!is_float(type) && fraction_bits(cell->quantization().scale()) == 0) {
    return unsupported("the cell's scale must be a power of two from 2^-15 to 2^-9", "got ",
                       cell->quantization().scale());
  }
  return settle_output_like(outputs[2], cell->shape(), *cell);
}

RecurrentPlan lower(const op::LSTM& op, Inputs inputs, const TensorInfo& output) {
  RecurrentPlan plan = lower_sequence(Kind::Lstm, gates_of(op), op.time_major, inputs, output);
  plan.cell_clip = op.cell_clip;
  if (is_float(plan.type)) return plan;
  const float scale = inputs[kCell]->quantization().scale();
  plan.cell_fraction_bits = fraction_bits(scale);
  plan.cell_limit = static_cast<std::int32_t>(std::min<float>(op.cell_clip / scale, INT16_MAX));
  return plan;
}

}  // namespace trefoil::ops
