// The definition and the plan of op::CameraToTensor.
#pragma once

#include <trefoil/camera.h>

#include "core/camera_arithmetic.h"
#include "ops/ops.h"

namespace trefoil {

/// One axis of the frame, and the axis of the tensor that it becomes.
struct CameraAxis {
  std::int32_t first_input = 0;
  std::int32_t inputs = 0;
  std::int32_t first_output = 0;  ///< what comes before it is padding
  std::int32_t outputs = 0;
  std::int32_t extent = 0;  ///< of the tensor, with the padding
  std::int32_t is_reversed = 0;

  /// The pixel of the resized image that lies at this place in the tensor, or -1 in the padding.
  constexpr std::int32_t pixel_at(std::int32_t place) const {
    const std::int32_t pixel = place - first_output;
    return pixel < 0 || pixel >= outputs ? -1 : is_reversed != 0 ? outputs - 1 - pixel : pixel;
  }
};

/// One channel of the frame, in bytes.
struct CameraChannel {
  std::int32_t input = 0;  ///< which of the operator's tensors holds it
  std::int32_t offset = 0;
  std::int32_t row_stride = 0;
  std::int32_t pixel_stride = 0;
};

/// It always makes red, green and blue, in that order. A BGR tensor is made by exchanging the roles of two channels.
struct CameraPlan {
  CameraChannel channels[3];
  bool is_yuv = false;
  YuvMatrix matrix;

  op::CameraToTensor::Filter filter = op::CameraToTensor::Filter::Nearest;
  CameraAxis y;
  CameraAxis x;
  bool is_transposed = false;  ///< the frame's rows become the tensor's columns

  std::uint8_t padding[3] = {};
  float mean[3] = {};
  float scale[3] = {};

  bool is_planar = false;  ///< NCHW
  Encoding output;

  /// Whether a channel has half the samples along both axes.
  bool is_subsampled(int channel) const { return is_yuv && channel > 0; }
  std::int32_t height() const { return is_transposed ? x.extent : y.extent; }
  std::int32_t width() const { return is_transposed ? y.extent : x.extent; }
  /// In elements of the tensor.
  std::int32_t pixel_stride() const { return is_planar ? 1 : 3; }
  std::int32_t color_stride() const { return is_planar ? y.extent * x.extent : 1; }
};

/// The samples that a channel of a frame has.
Size2D channel_size(const FrameLayout& frame, int channel);
/// The bytes from its first sample to just past its last.
std::int64_t channel_span(const FrameLayout& frame, int channel);

namespace ops {

Status infer(const op::CameraToTensor& op, Inputs inputs, TensorInfo& output);
CameraPlan lower(const op::CameraToTensor& op, Inputs inputs, const TensorInfo& output);

}  // namespace ops
}  // namespace trefoil
