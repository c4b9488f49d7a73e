// RNN, GRU and LSTM, with the activations that they have by default.
#include "formats/onnx_operators.h"
#include "recipes/recipes.h"

namespace trefoil::onnx {
namespace {

enum Input : std::size_t { kSequence, kWeights, kRecurrentWeights, kBias, kLengths, kState, kCell, kPeepholes };

// One direction's operands. The sequence is {steps, batch, in}, and the rest {batch, units} or by gate.
struct Pass {
  ValueId sequence;
  ValueId weights;
  ValueId recurrent_weights;
  ValueId input_bias;
  ValueId recurrent_bias;
  ValueId state;
  ValueId cell;
};

struct Kind {
  std::int32_t gates;
  std::vector<std::string> activations;
  /// Gives the state after each step, the last state and any last cell.
  std::vector<ValueId> (*run)(NodeImport& n, const Pass& pass);
};

std::vector<ValueId> run_rnn(NodeImport& n, const Pass& p) {
  const ValueId bias = n.plus(p.input_bias, p.recurrent_bias);
  return n.add_many(op::RNN{Activation::tanh(), true}, {p.sequence, p.weights, p.recurrent_weights, bias, p.state},
                    {{}, {}});
}

std::vector<ValueId> run_gru(NodeImport& n, const Pass& p) {
  if (!n.flag("linear_before_reset")) n.refuse_attribute("linear_before_reset", 0, "1");
  const ValueId bias =
      n.reshape(n.add(op::Concatenate{0}, {p.input_bias, p.recurrent_bias}), {2, n.shape(p.input_bias)[0]});
  return n.add_many(op::GRU{true}, {p.sequence, p.weights, p.recurrent_weights, bias, p.state}, {{}, {}});
}

std::vector<ValueId> run_lstm(NodeImport& n, const Pass& p) {
  if (n.has_input(kPeepholes)) n.fail(unsupported("peepholes are not supported"));
  if (n.flag("input_forget")) n.refuse_attribute("input_forget", 1, "0");
  // The file has the gates as input, output, forget and candidate.
  const auto reordered = [&](ValueId by_gate) {
    const std::int32_t units = n.shape(by_gate)[0] / 4;
    return n.add(op::Concatenate{0}, {n.slice(by_gate, 0, 0, units), n.slice(by_gate, 0, 2 * units, 4 * units),
                                      n.slice(by_gate, 0, units, 2 * units)});
  };
  return n.add_many(op::LSTM{true},
                    {p.sequence, reordered(p.weights), reordered(p.recurrent_weights),
                     reordered(n.plus(p.input_bias, p.recurrent_bias)), p.state, p.cell},
                    {{}, {}, {}});
}

void check_options(NodeImport& n, const Kind& kind, std::int32_t steps) {
  if (n.attribute("clip") != nullptr) n.refuse_attribute("clip", double{n.real("clip", 0)}, "none");
  if (const Attribute* listed = n.attribute("activations")) {
    for (std::size_t i = 0; i < listed->texts.size(); ++i) {
      const std::string& usual = kind.activations[i % kind.activations.size()];
      if (listed->texts[i] != usual) n.refuse_attribute("an activation", listed->texts[i], usual.c_str());
    }
  }
  if (!n.has_input(kLengths)) return;
  for (const std::int32_t length : n.known_integers(kLengths, "the lengths")) {
    if (length != steps) n.fail(unsupported("every sequence must have all the steps", "got ", length, " of ", steps));
  }
}

void recurrent(NodeImport& n, const Kind& kind) {
  const bool is_batch_first = n.flag("layout");
  const Dims time_major = is_batch_first ? Dims{1, 0, 2} : Dims{0, 1, 2};
  const ValueId sequence = n.arrange(n.operand(kSequence), time_major);
  const std::int32_t steps = n.shape(sequence)[0];
  const std::int32_t batch = n.shape(sequence)[1];
  check_options(n, kind, steps);
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int32_t directions = direction == "bidirectional" ? 2 : 1;
  const Shape recurrent_shape = n.file_shape(n.operand(kRecurrentWeights));
  const std::int32_t units = recurrent_shape[2];
  const std::int32_t rows = recurrent_shape[1];
  if (!n.require(recurrent_shape[0] == directions && units > 0 && rows == std::int64_t{kind.gates} * units,
                 "the recurrent weights must be {directions, gates * units, units}")) {
    return;
  }

  std::vector<ValueId> parts[3];
  for (std::int32_t d = 0; d < directions; ++d) {
    // This direction's share of an input, or zeros if that is optional and missing.
    const auto share = [&](Input index, const Shape& shape) {
      if (index >= kBias && !n.has_input(index)) return n.broadcast(n.scalar(0, sequence), shape);
      const ValueId all = index >= kState ? n.arrange(n.operand(index), time_major) : n.input(index);
      return n.reshape(n.slice(all, 0, d, d + 1), shape);
    };
    const auto in_turn = [&](ValueId id) {
      return d == 1 || direction == "reverse" ? recipes::reverse(n, id, {0}) : id;
    };
    const ValueId biases = share(kBias, {2 * rows});
    std::vector<ValueId> results =
        kind.run(n, {in_turn(sequence), share(kWeights, {rows, n.shape(sequence)[2]}),
                     share(kRecurrentWeights, {rows, units}), n.slice(biases, 0, 0, rows),
                     n.slice(biases, 0, rows, 2 * rows), share(kState, {batch, units}), share(kCell, {batch, units})});
    if (!n.ok()) return;
    parts[0].push_back(n.reshape(in_turn(results[0]), {steps, 1, batch, units}));
    for (std::size_t i = 1; i < results.size(); ++i) parts[i].push_back(n.reshape(results[i], {1, batch, units}));
  }
  const auto joined = [&](const std::vector<ValueId>& ids, int axis) {
    return ids.size() == 1 ? ids[0] : n.add(op::Concatenate{axis}, ids);
  };
  n.set_output({joined(parts[0], 1), is_batch_first ? Dims{1, 2, 0, 3} : natural_order(4)});
  for (const std::size_t i : {1, 2}) {
    if (!parts[i].empty()) n.set_output({joined(parts[i], 0), time_major}, i);
  }
}

constexpr OperatorImport kRecurrentOperators[] = {
    {"GRU",
     [](NodeImport& n) {
       recurrent(n, {3, {"Sigmoid", "Tanh"}, run_gru});
     }},
    {"LSTM",
     [](NodeImport& n) {
       recurrent(n, {4, {"Sigmoid", "Tanh", "Tanh"}, run_lstm});
     }},
    {"RNN",
     [](NodeImport& n) {
       recurrent(n, {1, {"Tanh"}, run_rnn});
     }},
};

}  // namespace

OperatorTable recurrent_operators() { return kRecurrentOperators; }

}  // namespace trefoil::onnx
