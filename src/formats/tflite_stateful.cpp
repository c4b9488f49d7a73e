// How the TFLite operators that have state are said in Trefoil's.
#include <algorithm>

#include "core/error.h"
#include "formats/tflite_node.h"
#include "formats/tflite_schema.h"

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

// Adds the operator, with the variables at `positions` after its other inputs, and gives them their next values.
template <class Op>
Status finish_recurrent(NodeImport& node, const Op& op, std::vector<ValueId> inputs,
                        std::initializer_list<std::size_t> positions, bool time_major) {
  const Shape shape = node.info(inputs[0]).shape();
  if (shape.rank() < 2) return invalid("wrong rank", "input has shape ", shape, "; expected rank 2 or 3");
  const std::int32_t batch = shape[time_major && shape.rank() == 3 ? 1 : 0];
  for (const std::size_t position : positions) {
    TREFOIL_LET(state, node.variables().read_tensor(node.input(position), batch));
    inputs.push_back(state);
  }
  TREFOIL_LET(results, node.finish_with_more(op, inputs, positions.size()));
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
  const DataType type = node.info(node.input(0)).data_type();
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
  const bool is_real = is_float(node.info(node.input(0)).data_type());
  return finish_simple(node, op::SVDF{node.options().get(schema::svdf::kRank), is_real ? activation : Activation{}});
}

bool has_any(const NodeImport& node, std::size_t first, std::size_t count) {
  for (std::size_t i = first; i < first + count; ++i) {
    if (node.input(i) != graph::kNoValue) return true;
  }
  return false;
}

Status check_lstm_variant(const NodeImport& node) {
  if (has_any(node, kLstmPeepholes, 3)) return unsupported("peephole connections are not supported");
  if (has_any(node, kLstmProjection, 2)) return unsupported("a projection is not supported");
  if (has_any(node, kLstmLayerNorms, 4)) return unsupported("layer normalisation is not supported");
  if (node.options().get(schema::lstm::kIsDiagonal) != 0) {
    return unsupported("diagonal recurrent weights are not supported");
  }
  if (const int code = node.options().get(schema::lstm::kActivation); code != schema::kTanh) {
    return unsupported("unsupported activation", "code ", code, "; accepted: TANH");
  }
  // The fifth intermediate tensor is the result before a projection, and TFLite takes its scale even without one.
  const TensorInfo output = node.info(node.output());
  const FileTensor* hidden = node.intermediate(4);
  if (is_quantized(output.data_type()) && hidden != nullptr && hidden->info.quantization() != output.quantization()) {
    return unsupported("the hidden state must be quantised like the output", "got ", hidden->info.quantization(),
                       " and ", output.quantization());
  }
  return {};
}

Status lstm(NodeImport& node) {
  TREFOIL_TRY(check_lstm_variant(node));
  const op::LSTM op{node.options().get(schema::lstm::kTimeMajor) != 0, node.options().get(schema::lstm::kCellClip),
                    node.input(kLstmWeights) == graph::kNoValue};
  std::vector<ValueId> inputs{node.input(0)};
  for (const std::size_t first : {kLstmWeights, kLstmRecurrentWeights, kLstmBiases}) {
    std::vector<ValueId> gates;
    for (std::size_t i = first + (op.coupled_gates ? 1 : 0); i < first + 4; ++i) {
      if (node.input(i) == graph::kNoValue) return invalid("an input is missing", "number ", i);
      TREFOIL_LET(gate, node.weights(i, node.input(0), 0));
      gates.push_back(gate);
    }
    TREFOIL_LET(all, node.stacked(gates));
    inputs.push_back(all);
  }
  return finish_recurrent(node, op, inputs, {kLstmState, kLstmCell}, op.time_major);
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

const Builtin* find_stateful_builtin(const std::string& name) {
  const auto* found = std::find_if(std::begin(kStateful), std::end(kStateful),
                                   [&](const Builtin& builtin) { return name == builtin.name; });
  return found != std::end(kStateful) ? found : nullptr;
}

}  // namespace trefoil::tflite
