// What the operators' definitions share.
#pragma once

#include "core/error.h"
#include "core/types.h"
#include "ops/ops.h"

namespace trefoil::ops {

/// Present and well formed.
Status check_input(const char* name, const TensorInfo* info);
/// Also without per-channel scales.
Status check_movable(const char* name, const TensorInfo* info);
/// Also a float or quantised with one scale.
Status check_numeric(const char* name, const TensorInfo* info);
/// Also NHWC.
Status check_image(const char* name, const TensorInfo* info);

Status check_rank(const char* name, const TensorInfo& info, int rank);
Status check_type(const char* name, const TensorInfo& info, DataType type);
/// In type and quantisation.
Status check_alike(const char* name, const TensorInfo& info, const TensorInfo& other);
/// Whether a formula can fold elements of this type into one.
Status check_fold(Formula formula, DataType type);
Status check_activation(const Activation& activation);
/// As an operator's own activation must be.
Status check_clamp(const Activation& activation);

/// Accepts -rank to rank - 1.
Status check_axis(int axis, int rank);
constexpr int wrap_axis(int axis, int rank) { return axis < 0 ? axis + rank : axis; }
constexpr std::int32_t last_extent(const Shape& shape) { return shape.rank() > 0 ? shape[shape.rank() - 1] : 1; }

/// False if the shapes do not broadcast.
bool broadcast(const Shape& a, const Shape& b, Shape& result);
/// The strides that read a tensor as if it had been broadcast to `rank` axes.
Dims broadcast_strides(const TensorInfo& tensor, int rank);
/// Over up to three inputs, broadcast to `shape`.
Loop broadcast_loop(Inputs inputs, const Shape& shape);

/// Completes or checks an output whose scale, if it has one, is the caller's choice.
Status settle_output(TensorInfo& output, const Shape& shape, DataType type);
/// Completes or checks an output that keeps the type and quantisation of `input`.
Status settle_output_like(TensorInfo& output, const Shape& shape, const TensorInfo& input);

Encoding encoding(const TensorInfo& info);
/// Bounds only if the activation is a clamp.
OutputStage output_stage(const TensorInfo& output, const Activation& activation = {});

}  // namespace trefoil::ops
