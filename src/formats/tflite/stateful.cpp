// How the TFLite operators that have state are said in Trefoil's.
#include <algorithm>

#include "core/error.h"
#include "formats/tflite/node.h"
#include "formats/tflite/schema.h"
#include "ops/checks.h"
#include "ops/recurrent.h"

namespace trefoil::tflite {
namespace {

// Positions among the inputs of an LSTM. Its gates come in Trefoil's order.
constexpr std::size_t kLstmWeights = 1, kLstmRecurrentWeights = 5, kLstmPeepholes = 9, kLstmBiases = 12,
                      kLstmProjection = 16, kLstmState = 18, kLstmCell = 19, kLstmLayerNorms = 20;
// Of an RNN or an SVDF.
constexpr std::size_t kState = 4;

Result<Activation> activation_or_tanh(const NodeImport& node, schema::Byte field) {
  if (node.options().get(field) == schema::kTanh) return Activation::tanh();
  return node.activation(field);
}

// Adds the operator, with the variables at `positions` after `inputs`, and gives them their next values.
// An ExtendedLstm has `extras` after those, and an output for scratch memory.
template <class Op>
Status finish_recurrent(NodeImport& node, const Op& op, std::vector<ValueId> inputs,
                        std::initializer_list<std::size_t> positions, bool time_major,
                        const std::vector<ValueId>& extras = {}) {
  const Shape shape = node.info(inputs[0]).shape();
  if (shape.rank() < 2) return invalid("wrong rank", "input has shape ", shape, "; expected rank 2 or 3");
  const std::int32_t batch = shape[time_major && shape.rank() == 3 ? 1 : 0];
  for (const std::size_t position : positions) {
    TREFOIL_LET(state, node.variables().read_tensor(node.input(position), batch));
    inputs.push_back(state);
  }
  inputs.insert(inputs.end(), extras.begin(), extras.end());
  TREFOIL_LET(results, node.finish_with_more(op, inputs, positions.size() + (extras.empty() ? 0 : 1)));
  auto next = results.begin();
  for (const std::size_t position : positions) node.variables().assign_tensor(node.input(position), *next++);
  return {};
}

// The input, two sets of weights and a bias, as an RNN and an SVDF both have.
template <class Op>
Status finish_simple(NodeImport& node, const Op& op, bool time_major = false) {
  std::vector<ValueId> inputs{node.input(0)};
  for (std::size_t i = 1; i < kState; ++i) {
    TREFOIL_LET(weights, node.weights(i, node.input(0), 0));
    inputs.push_back(weights);
  }
  return finish_recurrent(node, op, inputs, {kState}, time_major);
}

Status finish_rnn(NodeImport& node, schema::Byte activation_field, bool time_major) {
  const DataType type = node.type(node.input(0));
  if (type != DataType::F32) return unsupported("unsupported data type", "input is ", type, "; accepted: F32");
  TREFOIL_LET(activation, activation_or_tanh(node, activation_field));
  return finish_simple(node, op::RNN{activation, time_major}, time_major);
}

Status rnn(NodeImport& node) { return finish_rnn(node, schema::kRnnActivation, false); }

Status sequence_rnn(NodeImport& node) {
  using namespace schema::sequence_rnn;
  return finish_rnn(node, kActivation, node.options().get(kTimeMajor) != 0);
}

// TFLite's integer kernel ignores the activation, and leaves a ReLU to the range of the output.
Status svdf(NodeImport& node) {
  TREFOIL_LET(activation, node.activation(schema::svdf::kActivation));
  const bool is_real = is_float(node.type(node.input(0)));
  return finish_simple(node, op::SVDF{node.options().get(schema::svdf::kRank), is_real ? activation : Activation{}});
}

bool has_any(const NodeImport& node, std::size_t first, std::size_t count) {
  for (std::size_t i = first; i < first + count; ++i) {
    if (node.input(i) != graph::kNoValue) return true;
  }
  return false;
}

// TFLite's integer kernel gives peepholes to as many cells as there are units, so its results are then of no use.
bool loses_peepholes(const NodeImport& node) {
  if (!has_any(node, kLstmPeepholes, 3) || !has_any(node, kLstmProjection, 1)) return false;
  const Shape projection = node.info(node.input(kLstmProjection)).shape();
  return is_quantized(node.type(node.input(0))) && projection.rank() == 2 && projection[0] != projection[1];
}

Status check_lstm_variant(const NodeImport& node) {
  if (loses_peepholes(node)) {
    return unsupported("integer peepholes with a projection to another size are not supported");
  }
  if (node.options().get(schema::lstm::kIsDiagonal) != 0) {
    return unsupported("diagonal recurrent weights are not supported");
  }
  if (const int code = node.options().get(schema::lstm::kActivation); code != schema::kTanh) {
    return unsupported("unsupported activation", "code ", code, "; accepted: TANH");
  }
  // The fifth intermediate tensor is the result before a projection, and TFLite takes its scale even without one.
  const TensorInfo output = node.elements(node.output());
  const FileTensor* hidden = node.intermediate(4);
  if (hidden == nullptr || node.input(kLstmProjection) != graph::kNoValue) return {};
  const bool has_same_zero = hidden->info.quantization().zero_point() == output.quantization().zero_point();
  const TensorInfo state(output.data_type(), hidden->info.quantization());
  if (is_quantized(output.data_type()) && !(has_same_zero && have_one_scale(state, output))) {
    return unsupported("the hidden state must be quantised like the output", "got ", hidden->info.quantization(),
                       " and ", output.quantization());
  }
  return {};
}

// `count` inputs from `first` as one tensor, less the input gate's if the gates are coupled.
Result<ValueId> gate_weights(NodeImport& node, const op::LSTM& op, std::size_t first, std::size_t count = 4) {
  std::vector<ValueId> gates;
  for (std::size_t i = first + (op.coupled_gates ? 1 : 0); i < first + count; ++i) {
    if (node.input(i) == graph::kNoValue) return invalid("an input is missing", "number ", i);
    TREFOIL_LET(gate, node.weights(i, node.input(0), 0));
    gates.push_back(gate);
  }
  return node.stacked(gates);
}

// Stacking keeps no scales of int16, and those of the sums and the hidden state are in no input at all.
Status find_scales(const NodeImport& node, ops::ExtendedLstm& op) {
  const auto take = [&](std::size_t input, float& scale) {
    if (node.input(input) != graph::kNoValue) scale = node.elements(node.input(input)).quantization().scale();
  };
  const std::size_t first = op.lstm.coupled_gates ? 1 : 0;
  if (node.intermediate(4) == nullptr) return invalid("an integer LSTM needs five intermediate tensors");
  op.hidden = ops::encoding(node.intermediate(4)->info);
  for (std::size_t gate = first; gate < 4; ++gate) {
    ops::ExtendedLstm::GateScales& scales = op.gates[gate - first];
    if (gate != 2) take(kLstmPeepholes + std::min<std::size_t>(gate, 2), scales.peepholes);
    if (node.input(kLstmLayerNorms + gate) == graph::kNoValue) continue;
    take(kLstmLayerNorms + gate, scales.norms);
    scales.sums = node.intermediate(gate) != nullptr ? node.intermediate(gate)->info.quantization().scale() : 0;
  }
  return {};
}

Status lstm(NodeImport& node) {
  using namespace schema::lstm;
  TREFOIL_TRY(check_lstm_variant(node));
  const op::LSTM op{node.options().get(kTimeMajor) != 0, node.options().get(kCellClip),
                    node.input(kLstmWeights) == graph::kNoValue};
  std::vector<ValueId> inputs{node.input(0)};
  for (const std::size_t first : {kLstmWeights, kLstmRecurrentWeights, kLstmBiases}) {
    TREFOIL_LET(all, gate_weights(node, op, first));
    inputs.push_back(all);
  }
  const bool has_peepholes = has_any(node, kLstmPeepholes, 3);
  const bool has_norms = has_any(node, kLstmLayerNorms, 4);
  if (!has_peepholes && !has_norms && node.input(kLstmProjection) == graph::kNoValue) {
    return finish_recurrent(node, op, inputs, {kLstmState, kLstmCell}, op.time_major);
  }

  ops::ExtendedLstm extended{op, node.options().get(kProjectionClip)};
  if (is_quantized(node.type(node.input(0)))) TREFOIL_TRY(find_scales(node, extended));
  TREFOIL_LET(peepholes, has_peepholes ? gate_weights(node, op, kLstmPeepholes, 3) : graph::kNoValue);
  TREFOIL_LET(norms, has_norms ? gate_weights(node, op, kLstmLayerNorms) : graph::kNoValue);
  TREFOIL_LET(projection, node.weights(kLstmProjection, node.input(0), 0));
  TREFOIL_LET(bias, node.weights(kLstmProjection + 1, node.input(0), 0));
  return finish_recurrent(node, extended, inputs, {kLstmState, kLstmCell}, op.time_major,
                          {peepholes, norms, projection, bias});
}

Status call_once(NodeImport& node) { return node.variables().initialize(node.stored()); }

Status read_variable(NodeImport& node) {
  TREFOIL_LET(value, node.variables().read(node.input(0), node.declared(node.output())));
  return node.finish(op::Reshape{node.info(value).shape()}, {value});
}

constexpr Builtin kStateful[] = {
    {"ASSIGN_VARIABLE", [](NodeImport& node) { return node.variables().assign(node.input(0), node.input(1)); }, 2, 0, 0,
     1},
    {"CALL_ONCE", call_once, 0, 0, 0},
    {"READ_VARIABLE", read_variable, 1, 0, 1, 1},
    {"RNN", rnn, 3, 7, 1, 1U << kState},
    {"SVDF", svdf, 3, 6, 1, 1U << kState},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm, 1, 71, 1, 1U << kLstmState | 1U << kLstmCell},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn, 3, 31, 1, 1U << kState},
    {"VAR_HANDLE", [](NodeImport& node) { return node.variables().declare_handle(node.stored()); }, 0},
};

}  // namespace

Span<const Builtin> stateful_builtins() { return {kStateful, std::size(kStateful)}; }

}  // namespace trefoil::tflite
