// TFLite has no integer RNN or GRU, and its integer LSTM cannot take its state from a tensor. So recurrent layers are
// written out step by step, as dense layers and gates, which are then quantised and widened like any others.
#pragma once

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// Values that should have one scale.
using Alike = std::vector<std::vector<ValueId>>;

/// Unrolls each RNN, GRU and LSTM. With the scales that it gives alike, all steps of a layer have the same integer
/// weights, which the file and compiled firmware then store once. Each state of the model is listed with its next value
/// too.
/// The steps get the precision of their layer.
Result<Alike> unroll_recurrent_layers(graph::Graph& graph, Precisions& precisions);

/// Gives all values of each list what was seen of any of them.
void pool_observations(const Alike& alike, std::vector<Observation>& seen);

}  // namespace trefoil::quantization
