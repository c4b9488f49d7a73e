// The definitions of the operators with state. Unlike the others they have several outputs; see ops.h.
#pragma once

#include "ops/ops.h"
#include "ops/recurrent_plans.h"

namespace trefoil::ops {

// recurrent.cpp
Status infer(const op::RNN& op, Inputs inputs, Span<TensorInfo> outputs);
Status infer(const op::GRU& op, Inputs inputs, Span<TensorInfo> outputs);
Status infer(const op::LSTM& op, Inputs inputs, Span<TensorInfo> outputs);
RecurrentPlan lower(const op::RNN& op, Inputs inputs, const TensorInfo& output);
RecurrentPlan lower(const op::GRU& op, Inputs inputs, const TensorInfo& output);
RecurrentPlan lower(const op::LSTM& op, Inputs inputs, const TensorInfo& output);

// svdf.cpp
Status infer(const op::SVDF& op, Inputs inputs, Span<TensorInfo> outputs);
SvdfPlan lower(const op::SVDF& op, Inputs inputs, const TensorInfo& output);

}  // namespace trefoil::ops
