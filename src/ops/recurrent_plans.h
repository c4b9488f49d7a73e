// The plans that stateful models add. OpenCL has no kernel for an extended LSTM, and runs the reference.
#pragma once

#include "ops/plans.h"

namespace trefoil {

/// A cell run over a sequence.
/// Inputs: input, weights, recurrent weights, bias, state and for Lstm the cell. Outputs: output, next state, next
/// cell.
struct RecurrentPlan {
  enum class Kind : std::uint8_t { Rnn, Gru, Lstm };
  static constexpr int kMaxGates = 4;

  Kind kind = Kind::Rnn;
  DataType type = DataType::Unknown;
  std::int32_t batch = 0;
  std::int32_t steps = 0;
  std::int32_t depth = 0;  ///< of the input
  std::int32_t units = 0;
  std::int32_t gates = 0;  ///< 3 for an Lstm means that it has no input gate
  bool time_major = false;
  bool is_linear = false;  ///< an Rnn that only clamps, by `stage`
  float cell_clip = 0;     ///< 0 for none

  std::int32_t input_zero_point = 0;
  Multiplier input_factors[kMaxGates] = {};  ///< from each gate's sums to 12 fraction bits
  Multiplier state_factors[kMaxGates] = {};
  std::int32_t cell_fraction_bits = 0;  ///< 9 to 15
  std::int32_t cell_limit = 0;          ///< `cell_clip` as stored
  Multiplier factor;                    ///< to the state's scale: from 30 fraction bits for Lstm, else from 15
  OutputStage stage;                    ///< of the output and the state

  TREFOIL_FIELDS(kind, type, batch, steps, depth, units, gates, time_major, is_linear, cell_clip, input_zero_point,
                 input_factors, state_factors, cell_fraction_bits, cell_limit, factor, stage)
};

/// Inputs: those of an Lstm, with a bias, then peepholes, norms, projection and projection bias, any of which may be
/// null. Outputs: output, next state, next cell, scratch.
struct ExtendedLstmPlan {
  /// Its units are the projection's, and its `factor` leads to `hidden`. With norms, the gates' sums have scales of
  /// their own until they are normalised.
  RecurrentPlan lstm;
  std::int32_t cells = 0;
  float projection_clip = 0;  ///< 0 for none

  Multiplier peephole_factors[RecurrentPlan::kMaxGates] = {};
  Multiplier norm_factors[RecurrentPlan::kMaxGates] = {};
  std::int32_t fallback_variances[RecurrentPlan::kMaxGates] = {};  ///< for sums that are all alike
  OutputStage hidden;                                              ///< before the projection
  Multiplier projection_factor;
  std::int32_t projection_limit = 0;  ///< `projection_clip` as stored

  TREFOIL_FIELDS(lstm, cells, projection_clip, peephole_factors, norm_factors, fallback_variances, hidden,
                 projection_factor, projection_limit)
};

/// Inputs: input, feature weights, time weights, bias, state. Outputs: output, next state.
struct SvdfPlan {
  DataType type = DataType::Unknown;
  std::int32_t batch = 0;
  std::int32_t depth = 0;  ///< of the input
  std::int32_t units = 0;
  std::int32_t rank = 0;
  std::int32_t memory = 0;

  std::int32_t input_zero_point = 0;
  Multiplier feature_factor;  ///< to the state's scale
  Multiplier factor;          ///< to the output's
  OutputStage stage;

  TREFOIL_FIELDS(type, batch, depth, units, rank, memory, input_zero_point, feature_factor, factor, stage)
};

/// A change of scale to or from integers that no quantised type describes. Input: input.
struct RequantizePlan {
  DataType input_type = DataType::Unknown;   ///< of 8, 16 or 32 bits
  DataType output_type = DataType::Unknown;  ///< likewise
  std::int32_t count = 0;
  std::int32_t input_zero_point = 0;
  std::int32_t output_zero_point = 0;
  Multiplier factor;

  TREFOIL_FIELDS(input_type, output_type, count, input_zero_point, output_zero_point, factor)
};

}  // namespace trefoil
