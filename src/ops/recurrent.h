// The definitions of the operators with state. Unlike the others they have several outputs; see ops.h.
#pragma once

#include "ops/ops.h"
#include "ops/recurrent_plans.h"

namespace trefoil::ops {

/// TFLite's LSTM in full, which only importers make. After the inputs of op::LSTM come, each of them or null:
/// peepholes {(gates - 1) * cells}, as the candidate has none; the norms' weights {gates * cells}; a projection
/// {units, cells} and its bias. A fourth output is scratch memory. With norms, the bias is added after them.
struct ExtendedLstm {
  /// For integers, whose peepholes and norms are QSYMM16 with these scales instead of their own.
  struct GateScales {
    float sums = 0x1p-12F;
    float peepholes = 1;
    float norms = 1;
  };

  op::LSTM lstm;
  float projection_clip = 0;
  GateScales gates[RecurrentPlan::kMaxGates] = {};
  Encoding hidden{};  ///< for integers: before the projection, or else the output's
};

// recurrent.cpp
Status infer(const op::RNN& op, Inputs inputs, Span<TensorInfo> outputs);
Status infer(const op::GRU& op, Inputs inputs, Span<TensorInfo> outputs);
Status infer(const op::LSTM& op, Inputs inputs, Span<TensorInfo> outputs);
Status infer(const ExtendedLstm& op, Inputs inputs, Span<TensorInfo> outputs);
RecurrentPlan lower(const op::RNN& op, Inputs inputs, const TensorInfo& output);
RecurrentPlan lower(const op::GRU& op, Inputs inputs, const TensorInfo& output);
RecurrentPlan lower(const op::LSTM& op, Inputs inputs, const TensorInfo& output);
ExtendedLstmPlan lower(const ExtendedLstm& op, Inputs inputs, const TensorInfo& output);

// svdf.cpp
Status infer(const op::SVDF& op, Inputs inputs, Span<TensorInfo> outputs);
SvdfPlan lower(const op::SVDF& op, Inputs inputs, const TensorInfo& output);

}  // namespace trefoil::ops
