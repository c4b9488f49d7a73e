// The recurrent cells that op::RNN, op::GRU and op::LSTM cannot express. They run on the host, as one node for the
// whole sequence: a node for each step would pack the recurrent weights once for each step.
#pragma once

#include <array>
#include <cmath>

#include "formats/onnx/node.h"

namespace trefoil::onnx {

/// One entry of a layer's `activations`, with its parameters.
struct GateFunction {
  enum class Kind {
    Sigmoid,
    Tanh,
    Relu,
    Softsign,
    Softplus,
    LeakyRelu,
    ThresholdedRelu,
    Elu,
    Affine,
    ScaledTanh,
    HardSigmoid
  };

  float operator()(float x) const;

  Kind kind = Kind::Tanh;
  float alpha = 0;
  float beta = 0;
};

/// The node's activations, one direction after the other. It must list `count` of them or more, or else none.
std::vector<GateFunction> read_gate_functions(NodeImport& n, std::size_t count);

struct Cell {
  std::int32_t gates = 1;  ///< 1 for an RNN, 3 for a GRU and 4 for an LSTM
  std::array<GateFunction, 3> functions{};
  float clip = HUGE_VALF;  ///< the largest magnitude that enters a gate's function
  bool runs_backwards = false;
  bool resets_after_product = false;  ///< GRU's linear_before_reset
  bool couples_gates = false;         ///< LSTM's input_forget
};

/// One direction's operands, with the gates in the file's order.
struct Pass {
  ValueId sequence;           ///< {steps, batch, in}
  ValueId weights;            ///< {gates * units, in}
  ValueId recurrent_weights;  ///< {gates * units, units}
  ValueId input_bias;         ///< {gates * units}
  ValueId recurrent_bias;     ///< likewise
  ValueId state;              ///< {batch, units}
  ValueId cell;               ///< likewise
};

Status check_length(std::int64_t length, std::int32_t steps);

/// Gives the state after each step, the last state and the last cell. `peepholes` is {3 * units} and `lengths` is
/// {batch}. A length outside the sequence fails the run.
std::vector<ValueId> run_cell_on_host(NodeImport& n, const Cell& cell, const Pass& pass, ValueId peepholes,
                                      ValueId lengths);

}  // namespace trefoil::onnx
