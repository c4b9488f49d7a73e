#include "quantize/unroll.h"

#include "core/error.h"
#include "graph/decompositions/builder.h"

namespace trefoil::quantization {
namespace {

class Unroller {
 public:
  Unroller(graph::Graph& graph, const graph::Node& node)
      : b_(graph, graph.values[node.outputs[0]].name + "/step"),
        node_(node),
        state_(node.inputs[4]),
        units_(b_.shape(state_)[1]) {}

  Status unroll(bool is_time_major, Alike& alike) && {
    const std::vector<ValueId>& in = node_.inputs;
    const Shape input = b_.shape(in[0]);
    const std::int32_t batch = b_.shape(state_)[0], rows = b_.shape(in[1])[0];
    const int time = is_time_major ? 0 : 1;
    const std::int32_t steps = input.rank() == 3 ? input[time] : 1;
    const auto by_step = [&](std::int32_t count, std::int32_t width) {
      return is_time_major ? Shape{count, batch, width} : Shape{batch, count, width};
    };
    // A GRU has a second bias, for the state's product.
    const bool has_two_biases = node_.operation.as<op::GRU>() != nullptr && in[3] != kNoValue;
    const auto bias = [&](int which) { return b_.reshape(b_.slice(in[3], 0, which, which + 1), {rows}); };
    const ValueId state_bias = has_two_biases ? bias(1) : kNoValue;
    const ValueId of_inputs = b_.reshape(b_.add(op::FullyConnected{}, {in[0], in[1], has_two_biases ? bias(0) : in[3]}),
                                         by_step(steps, rows));
    if (node_.operation.as<op::LSTM>() != nullptr) cell_ = in[5];

    std::vector<ValueId> states, products, outputs;
    for (std::int32_t step = 0; step < steps && b_.ok(); ++step) {
      const ValueId of_state = b_.add(op::FullyConnected{}, {state_, in[2], state_bias});
      if (!b_.is_constant(state_)) states.push_back(state_), products.push_back(of_state);
      advance(b_.reshape(b_.slice(of_inputs, time, step, step + 1), {batch, rows}), of_state);
      outputs.push_back(b_.reshape(state_, by_step(1, units_)));
    }
    alike.insert(alike.end(), {states, products});
    const ValueId results[] = {steps == 1 ? outputs[0] : b_.add(op::Concatenate{time}, outputs), state_, cell_};
    for (std::size_t i = 0; i < node_.outputs.size(); ++i) {
      if (b_.ok())
        b_.graph().nodes.push_back(
            {graph::Operation(op::Reshape{b_.shape(node_.outputs[i])}), {results[i]}, {node_.outputs[i]}});
    }
    return b_.status();
  }

 private:
  ValueId gate(ValueId sums, int index) { return b_.slice(sums, 1, index * units_, (index + 1) * units_); }
  ValueId logistic(ValueId x) { return b_.add(Activation::logistic(), {x}); }
  ValueId tanh(ValueId x) { return b_.add(Activation::tanh(), {x}); }
  /// `from` where the weight is 0, and `to` where it is 1.
  ValueId blend(ValueId from, ValueId to, ValueId weight) {
    return b_.plus(from, b_.times(weight, b_.minus(to, from)));
  }

  // Each gate has a sum of its own, as their ranges differ.
  void advance(ValueId of_input, ValueId of_state) {
    const auto sum = [&](int index) { return b_.plus(gate(of_input, index), gate(of_state, index)); };
    if (const auto* rnn = node_.operation.as<op::RNN>()) {
      state_ = b_.add(rnn->activation, {sum(0)});
    } else if (const auto* lstm = node_.operation.as<op::LSTM>()) {
      const int forget = lstm->coupled_gates ? 0 : 1;
      const ValueId kept = logistic(sum(forget)), candidate = tanh(sum(forget + 1));
      const ValueId admitted = lstm->coupled_gates ? kNoValue : b_.times(logistic(sum(0)), candidate);
      cell_ = lstm->coupled_gates ? blend(candidate, cell_, kept) : b_.plus(b_.times(kept, cell_), admitted);
      if (lstm->cell_clip > 0) cell_ = b_.add(Activation::clamp(-lstm->cell_clip, lstm->cell_clip), {cell_});
      const ValueId shown = logistic(sum(forget + 2));
      state_ = b_.times(shown, tanh(cell_));
    } else {
      const ValueId update = logistic(sum(0)), reset = logistic(sum(1));
      const ValueId recalled = b_.times(reset, gate(of_state, 2));
      state_ = blend(tanh(b_.plus(gate(of_input, 2), recalled)), state_, update);
    }
  }

  decompositions::Builder b_;
  const graph::Node& node_;
  ValueId state_;
  ValueId cell_ = kNoValue;
  std::int32_t units_;
};

}  // namespace

Result<Alike> unroll_recurrent_layers(graph::Graph& graph, Precisions& precisions) {
  Alike alike;
  for (graph::Node& node : std::exchange(graph.nodes, {})) {
    const auto* rnn = node.operation.as<op::RNN>();
    const auto* gru = node.operation.as<op::GRU>();
    const auto* lstm = node.operation.as<op::LSTM>();
    if ((rnn == nullptr && gru == nullptr && lstm == nullptr) ||
        graph.values[node.outputs[0]].info.element_count() == 0) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    const bool is_time_major = rnn != nullptr ? rnn->time_major : gru != nullptr ? gru->time_major : lstm->time_major;
    TREFOIL_TRY(Unroller(graph, node).unroll(is_time_major, alike));
    const Precision precision = precisions[node.outputs[0]];
    precisions.resize(graph.values.size(), precision);
    for (const ValueId id : node.outputs) precisions[id] = precision;
  }
  for (const graph::State& state : graph.states) alike.push_back({state.current, state.next});
  return alike;
}

void pool_observations(const Alike& alike, std::vector<Observation>& seen) {
  for (const std::vector<ValueId>& ids : alike) {
    Range whole, clipped;
    for (const ValueId id : ids) {
      whole.include(seen[id].whole);
      clipped.include(seen[id].clipped);
    }
    // A mean would give each step a corrected bias of its own.
    for (const ValueId id : ids) seen[id].whole = whole, seen[id].clipped = clipped, seen[id].mean = {};
  }
}

}  // namespace trefoil::quantization
