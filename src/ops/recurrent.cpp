#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>

#include "ops/recurrent_checks.h"

namespace trefoil::ops {
namespace {

using Kind = RecurrentPlan::Kind;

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

// All but an LSTM's cell. A gate has a row for each unit, unless `cells` says otherwise.
Status infer_sequence(Kind kind, int gates, bool time_major, Inputs inputs, Span<TensorInfo> outputs,
                      std::int32_t cells = 0) {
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
  if (cells == 0) cells = units;
  const std::int32_t rows = saturate(std::int64_t{gates} * cells);
  TREFOIL_TRY(check_gate_weights("weights", inputs[kWeights], type, {rows, last_extent(shape)}, cells));
  TREFOIL_TRY(check_gate_weights("recurrent weights", inputs[kRecurrentWeights], type, {rows, units}, cells));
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

Status infer_lstm(const op::LSTM& op, Inputs inputs, Span<TensorInfo> outputs, std::int32_t cells) {
  if (!(op.cell_clip >= 0)) return invalid("the cell's clip must be positive, or 0 for none", "got ", op.cell_clip);
  TREFOIL_TRY(infer_sequence(Kind::Lstm, gates_of(op), op.time_major, inputs, outputs, cells));
  const DataType type = outputs[0].data_type();
  const TensorInfo* cell = inputs[kCell];
  Shape shape = inputs[kState]->shape();
  if (cells != 0) shape[1] = cells;
  TREFOIL_TRY(check_tensor("cell", cell, shape, is_float(type) ? type : DataType::QSYMM16));
  if (!is_float(type) && fraction_bits(cell->quantization().scale()) == 0) {
    return unsupported("the cell's scale must be a power of two from 2^-15 to 2^-9", "got ",
                       cell->quantization().scale());
  }
  return settle_output_like(outputs[2], shape, *cell);
}

Status check_scales(const ExtendedLstm& op) {
  for (const ExtendedLstm::GateScales& gate : op.gates) {
    for (const float scale : {gate.sums, gate.peepholes, gate.norms}) {
      TREFOIL_TRY(check_descriptor("a gate", TensorInfo(Shape{}, DataType::QSYMM16, scale)));
    }
  }
  const TensorInfo hidden(Shape{}, op.hidden.type, {op.hidden.scale, op.hidden.zero_point});
  return check_tensor("the hidden state", &hidden, {}, DataType::QASYMM8_SIGNED);
}

// Factors are computed in float, as TFLite's are.
void set_gate_factors(RecurrentPlan& plan, Inputs inputs, int gate, float sum_scale) {
  const std::int32_t row = gate * (inputs[kWeights]->shape()[0] / plan.gates);
  const auto factor = [&](RecurrentInput weights, RecurrentInput values) {
    return Multiplier::from(scale_of_row(*inputs[weights], row) * inputs[values]->quantization().scale() / sum_scale);
  };
  plan.input_factors[gate] = factor(kWeights, kInput);
  plan.state_factors[gate] = factor(kRecurrentWeights, kState);
}

Multiplier result_factor(Kind kind, float scale) {
  return Multiplier::from(static_cast<float>((kind == Kind::Lstm ? 0x1p-30 : 0x1p-15) / scale));
}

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

  plan.input_zero_point = inputs[kInput]->quantization().zero_point();
  for (int gate = 0; gate < gates; ++gate) set_gate_factors(plan, inputs, gate, 0x1p-12F);
  plan.factor = result_factor(kind, output.quantization().scale());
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

Status infer(const op::LSTM& op, Inputs inputs, Span<TensorInfo> outputs) { return infer_lstm(op, inputs, outputs, 0); }

RecurrentPlan lower(const op::LSTM& op, Inputs inputs, const TensorInfo& output) {
  RecurrentPlan plan = lower_sequence(Kind::Lstm, gates_of(op), op.time_major, inputs, output);
  plan.cell_clip = op.cell_clip;
  if (is_float(plan.type)) return plan;
  const float scale = inputs[kCell]->quantization().scale();
  plan.cell_fraction_bits = fraction_bits(scale);
  plan.cell_limit = static_cast<std::int32_t>(std::min<float>(op.cell_clip / scale, INT16_MAX));
  return plan;
}

Status infer(const ExtendedLstm& op, Inputs inputs, Span<TensorInfo> outputs) {
  const TensorInfo* projection = inputs[kProjection];
  if (projection != nullptr) TREFOIL_TRY(check_matrix("projection", projection));
  TREFOIL_TRY(check_input("bias", inputs[kBias]));
  TREFOIL_TRY(infer_lstm(op.lstm, inputs, {outputs.data(), 3}, projection != nullptr ? projection->shape()[1] : 0));
  const DataType type = outputs[0].data_type();
  const TensorInfo& cell = *inputs[kCell];
  const std::int32_t cells = cell.shape()[1];
  const std::int32_t units = last_extent(outputs[0].shape());
  const std::int32_t rows = gates_of(op.lstm) * cells;
  if (inputs[kPeepholes] != nullptr) {
    TREFOIL_TRY(check_tensor("peepholes", inputs[kPeepholes], {rows - cells}, cell.data_type()));
  }
  if (inputs[kNorms] != nullptr) TREFOIL_TRY(check_tensor("norms", inputs[kNorms], {rows}, cell.data_type()));
  if (projection != nullptr) {
    TREFOIL_TRY(check_tensor("projection", projection, {units, cells}, type));
    TREFOIL_TRY(check_symmetric("projection", *projection));
    TREFOIL_TRY(check_bias(inputs[kProjectionBias], {units}, type));
  }
  if (!(op.projection_clip >= 0)) {
    return invalid("the projection's clip must be positive, or 0 for none", "got ", op.projection_clip);
  }
  if (!is_float(type)) TREFOIL_TRY(check_scales(op));
  return settle_output_like(outputs[3], {rows}, cell);
}

ExtendedLstmPlan lower(const ExtendedLstm& op, Inputs inputs, const TensorInfo& output) {
  ExtendedLstmPlan plan;
  plan.lstm = lower(op.lstm, inputs, output);
  plan.cells = inputs[kCell]->shape()[1];
  plan.projection_clip = op.projection_clip;
  if (is_float(plan.lstm.type)) return plan;

  for (int gate = 0; gate < plan.lstm.gates; ++gate) {
    const ExtendedLstm::GateScales& scales = op.gates[gate];
    set_gate_factors(plan.lstm, inputs, gate, scales.sums);
    plan.peephole_factors[gate] =
        Multiplier::from(std::ldexp(scales.peepholes, -plan.lstm.cell_fraction_bits) / scales.sums);
    plan.norm_factors[gate] = Multiplier::from(scales.norms * 0x1p12);
    plan.fallback_variances[gate] = static_cast<std::int32_t>(std::clamp(10000 * scales.norms, 1.0F, 0x1p30F));
  }
  plan.lstm.factor = result_factor(Kind::Lstm, op.hidden.scale);
  plan.hidden = {0, 0, op.hidden.zero_point, INT8_MIN, INT8_MAX};
  if (inputs[kProjection] == nullptr) return plan;
  // Before a projection TFLite subtracts the zero point and adds it back, which moves where the values saturate.
  plan.hidden.zero_point = -op.hidden.zero_point;
  const float scale = output.quantization().scale();
  plan.projection_factor = Multiplier::from(inputs[kProjection]->quantization().scale() * op.hidden.scale / scale);
  plan.projection_limit = static_cast<std::int32_t>(std::min<float>(op.projection_clip / scale, INT8_MAX));
  return plan;
}

}  // namespace trefoil::ops
