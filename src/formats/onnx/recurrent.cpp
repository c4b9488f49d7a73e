// RNN, GRU and LSTM. The usual cells become Trefoil's operators, and cells.h runs the rest.
#include <algorithm>

#include "formats/onnx/cells.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

enum Input : std::size_t { kSequence, kWeights, kRecurrentWeights, kBias, kLengths, kState, kCell, kPeepholes };

using GateKind = GateFunction::Kind;

// Each of these gives the state after each step, the last state and any last cell.
std::vector<ValueId> run_rnn(NodeImport& n, const Pass& p, const Activation& activation) {
  const ValueId bias = n.plus(p.input_bias, p.recurrent_bias);
  return n.add_many(op::RNN{activation, true}, {p.sequence, p.weights, p.recurrent_weights, bias, p.state}, {{}, {}});
}

std::vector<ValueId> run_gru(NodeImport& n, const Pass& p) {
  const ValueId bias =
      n.reshape(n.add(op::Concatenate{0}, {p.input_bias, p.recurrent_bias}), {2, n.shape(p.input_bias)[0]});
  return n.add_many(op::GRU{true}, {p.sequence, p.weights, p.recurrent_weights, bias, p.state}, {{}, {}});
}

std::vector<ValueId> run_lstm(NodeImport& n, const Pass& p) {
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

std::vector<ValueId> run_operator(NodeImport& n, const Cell& cell, Pass pass) {
  const auto in_turn = [&](ValueId id) { return cell.runs_backwards ? decompositions::reverse(n, id, {0}) : id; };
  pass.sequence = in_turn(pass.sequence);
  const Activation activation = cell.functions[0].kind == GateKind::Relu ? Activation::relu() : Activation::tanh();
  std::vector<ValueId> results = cell.gates == 1   ? run_rnn(n, pass, activation)
                                 : cell.gates == 3 ? run_gru(n, pass)
                                                   : run_lstm(n, pass);
  results[0] = in_turn(results[0]);
  return results;
}

bool has_operator(const Cell& cell) {
  const auto is = [&](int index, GateKind kind) { return cell.functions[index].kind == kind; };
  if (cell.clip != HUGE_VALF) return false;
  if (cell.gates == 1) return is(0, GateKind::Tanh) || is(0, GateKind::Relu);
  return is(0, GateKind::Sigmoid) && is(1, GateKind::Tanh) && is(2, GateKind::Tanh) &&
         (cell.gates == 3 ? cell.resets_after_product : !cell.couples_gates);
}

// One for each direction.
std::vector<Cell> read_cells(NodeImport& n, std::int32_t gates) {
  const std::string direction = n.choice("direction", {"forward", "reverse", "bidirectional"});
  Cell cell;
  cell.gates = gates;
  if (gates > 1) cell.functions[0].kind = GateKind::Sigmoid;
  cell.clip = n.real("clip", HUGE_VALF);
  if (!(cell.clip > 0)) n.refuse_attribute("clip", double{cell.clip}, "above 0");
  cell.runs_backwards = direction == "reverse";
  cell.resets_after_product = gates == 3 && n.flag("linear_before_reset");
  cell.couples_gates = gates == 4 && n.flag("input_forget");
  std::vector<Cell> cells(direction == "bidirectional" ? 2 : 1, cell);
  if (cells.size() == 2) cells[1].runs_backwards = true;
  const std::size_t each = std::max(gates - 1, 1);
  const std::vector<GateFunction> functions = read_gate_functions(n, each * cells.size());
  for (std::size_t i = 0; i < functions.size(); ++i) cells[i / each].functions[i % each] = functions[i];
  return cells;
}

bool runs_all_steps(NodeImport& n, ValueId sequence) {
  if (!n.has_input(kLengths)) return true;
  const std::int32_t steps = n.extent(sequence, 0);
  const std::int32_t batch = n.extent(sequence, 1);
  const ValueId lengths = n.input(kLengths);
  n.require(n.shape(lengths) == Shape{batch}, "one length is needed for each sequence");
  if (!n.is_constant(lengths)) return false;
  const Integers known = n.known_integers(kLengths, "the lengths");
  for (const std::int32_t length : known) n.check(check_length(length, steps));
  return known == Integers(known.size(), steps);
}

void recurrent(NodeImport& n, std::int32_t gates) {
  const bool is_batch_first = n.flag("layout");
  const Dims time_major = is_batch_first ? Dims{1, 0, 2} : Dims{0, 1, 2};
  const ValueId sequence = n.arrange(n.operand(kSequence), time_major);
  if (!n.ok()) return;
  const Dim steps = n.dims(sequence)[0];
  const Dim batch = n.dims(sequence)[1];
  const std::vector<Cell> cells = read_cells(n, gates);
  const auto directions = static_cast<std::int32_t>(cells.size());
  const bool is_plain = runs_all_steps(n, sequence) && !n.has_input(kPeepholes);
  const Shape recurrent_shape = n.file_shape(n.operand(kRecurrentWeights));
  const std::int32_t units = recurrent_shape[2];
  const std::int32_t rows = recurrent_shape[1];
  n.require(n.integer("hidden_size", units) == units, "hidden_size does not fit the recurrent weights");
  if (!n.require(recurrent_shape[0] == directions && units > 0 && rows == std::int64_t{gates} * units,
                 "the recurrent weights must be {directions, gates * units, units}")) {
    return;
  }

  std::vector<ValueId> parts[3];
  for (std::int32_t d = 0; d < directions; ++d) {
    // This direction's share of an input, or zeros if that is optional and missing.
    const auto share = [&](Input index, const SymbolicShape& shape) {
      if (index >= kBias && !n.has_input(index)) return n.broadcast(n.scalar(0, sequence), shape);
      const ValueId all = index == kState || index == kCell ? n.arrange(n.operand(index), time_major) : n.input(index);
      return n.reshape(n.slice(all, 0, d, d + 1), shape);
    };
    const ValueId biases = share(kBias, {2 * rows});
    const Pass pass{sequence,
                    share(kWeights, {rows, n.graph().expect(n.dims(sequence)[2])}),
                    share(kRecurrentWeights, {rows, units}),
                    n.slice(biases, 0, 0, rows),
                    n.slice(biases, 0, rows, 2 * rows),
                    share(kState, {batch, units}),
                    share(kCell, {batch, units})};
    std::vector<ValueId> results;
    if (is_plain && has_operator(cells[d])) {
      results = run_operator(n, cells[d], pass);
    } else {
      const ValueId lengths =
          n.has_input(kLengths) ? n.input(kLengths) : n.broadcast(n.indices({n.shape(sequence)[0]}), {batch});
      results = run_cell_on_host(n, cells[d], pass, share(kPeepholes, {3 * units}), lengths);
    }
    if (!n.ok()) return;
    parts[0].push_back(n.reshape(results[0], {steps, 1, batch, units}));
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
    {"GRU", [](NodeImport& n) { recurrent(n, 3); }},
    {"LSTM", [](NodeImport& n) { recurrent(n, 4); }},
    {"RNN", [](NodeImport& n) { recurrent(n, 1); }},
};

}  // namespace

OperatorTable recurrent_operators() { return kRecurrentOperators; }

}  // namespace trefoil::onnx
