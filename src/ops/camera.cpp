#include "ops/camera.h"

#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace trefoil {
namespace ops {
namespace {

using Camera = op::CameraToTensor;

// It keeps the product of two sides, and so the positions of a filter's taps, within 32 bits.
constexpr std::int32_t kLongestFrameSide = 1 << 14;

Status check_sides(const char* name, Size2D size) {
  if (std::min(size.height, size.width) >= 1 && std::max(size.height, size.width) <= kLongestFrameSide) return {};
  return invalid("wrong image size", name, " is ", size.height, "x", size.width, "; a side has from 1 to ",
                 kLongestFrameSide, " pixels");
}

Region2D crop_of(const Camera& op) {
  return op.crop.value_or(Region2D{0, 0, op.frame.size.height, op.frame.size.width});
}

Size2D output_size(const Camera& op, const TensorInfo& output) {
  const Shape& shape = output.shape();
  if (op.size.height != 0 || op.size.width != 0 || shape.rank() < 3) return op.size;
  const int axis = shape.rank() - (op.layout == Camera::Layout::Nchw ? 2 : 3);
  return {shape[axis], shape[axis + 1]};
}

Status check_geometry(const Camera& op, const TensorInfo& output) {
  if (op.fit > Camera::Fit::LetterboxTopLeft || op.layout > Camera::Layout::Nchw)
    return invalid("unknown fit or layout");
  if (op.rotation < 0 || op.rotation > 270 || op.rotation % 90 != 0) {
    return invalid("wrong rotation", "got ", op.rotation, "; expected 0, 90, 180 or 270 degrees");
  }
  const Size2D frame = op.frame.size;
  TREFOIL_TRY(check_sides("frame.size", frame));
  const auto [top, left, height, width] = crop_of(op);
  if (std::min(top, left) < 0 || std::min(height, width) < 1 || height > frame.height - top ||
      width > frame.width - left) {
    return invalid("the crop is empty or leaves the frame", "it is ", height, "x", width, " from row ", top,
                   " and column ", left, ", and the frame is ", frame.height, "x", frame.width);
  }
  if (output.has_shape() && output.shape().rank() != 3) TREFOIL_TRY(check_rank("output", output, 4));
  return check_sides(output.has_shape() ? "the output" : "size", output_size(op, output));
}

// With fewer tensors than channels, the last tensor has the rest.
std::size_t input_with(int channel, Inputs inputs) { return std::min<std::size_t>(channel, inputs.size() - 1); }

Status check_channel(const FrameLayout& frame, int index, Inputs inputs) {
  const std::size_t input = input_with(index, inputs);
  const TensorInfo* info = inputs[input];
  TREFOIL_TRY(check_input("frame", info));
  TREFOIL_TRY(check_type("frame", *info, DataType::U8));
  const FrameLayout::Channel& channel = frame.channels[index];
  const std::int32_t samples = channel_size(frame, index).width;
  if (channel.pixel_stride < 1 || channel.pixel_stride > 4) {
    return invalid("wrong pixel stride", "channel ", index, " has ", channel.pixel_stride, "; expected 1 to 4 bytes");
  }
  if (channel.row_stride <= (samples - 1) * channel.pixel_stride) {
    return invalid("the row stride is too short", "channel ", index, " has ", channel.row_stride, " bytes for ",
                   samples, " samples that are ", channel.pixel_stride, " apart");
  }
  const auto span = static_cast<std::uint64_t>(channel_span(frame, index));
  if (channel.offset > info->byte_size() || span > info->byte_size() - channel.offset) {
    return invalid("the frame leaves its tensor", "channel ", index, " spans ", span, " bytes from offset ",
                   channel.offset, ", and input ", input, " has ", info->byte_size());
  }
  return {};
}

/// side * numerator / denominator to the nearest pixel, and at least one.
std::int32_t scaled_side(std::int32_t side, std::int32_t numerator, std::int32_t denominator) {
  return std::max<std::int32_t>((side * numerator + denominator / 2) / denominator, 1);
}

// Makes an axis shrink or grow by as much as the other, by cropping or padding it.
void fit_axis(Camera::Fit fit, CameraAxis& axis, const CameraAxis& other) {
  if (fit == Camera::Fit::CenterCrop) {
    const std::int32_t kept = scaled_side(axis.outputs, other.inputs, other.outputs);
    axis.first_input += (axis.inputs - kept) / 2;
    axis.inputs = kept;
  } else {
    axis.outputs = scaled_side(axis.inputs, other.outputs, other.inputs);
    axis.first_output = fit == Camera::Fit::Letterbox ? (axis.extent - axis.outputs) / 2 : 0;
  }
}

CameraPlan geometry_of(const Camera& op, const TensorInfo& output) {
  CameraPlan plan;
  plan.is_transposed = op.rotation % 180 != 0;
  const Region2D crop = crop_of(op);
  Size2D size = output_size(op, output);
  if (plan.is_transposed) std::swap(size.height, size.width);
  plan.y = {crop.top, crop.height, 0, size.height, size.height, op.rotation == 90 || op.rotation == 180};
  plan.x = {crop.left, crop.width, 0, size.width, size.width, op.rotation >= 180};
  if (op.mirror) (plan.is_transposed ? plan.y : plan.x).is_reversed ^= 1;
  if (op.fit == Camera::Fit::Stretch) return plan;
  const bool is_too_wide = crop.width * size.height > crop.height * size.width;
  const bool fits_x = is_too_wide == (op.fit == Camera::Fit::CenterCrop);
  fit_axis(op.fit, fits_x ? plan.x : plan.y, fits_x ? plan.y : plan.x);
  return plan;
}

// ITU-R BT.601 and BT.709 differ only in how much of the luma is red and how much is blue. In the limited range, Y runs
// from 16 to 235, and U and V from 16 to 240.
YuvMatrix matrix_of(Camera::ColorSpace space) {
  const bool is_601 = space == Camera::ColorSpace::Bt601Full || space == Camera::ColorSpace::Bt601Limited;
  const bool is_full = space == Camera::ColorSpace::Bt601Full || space == Camera::ColorSpace::Bt709Full;
  const double red = is_601 ? 0.299 : 0.2126;
  const double blue = is_601 ? 0.114 : 0.0722;
  const double green = 1 - red - blue;
  const double chroma = is_full ? 2 : 2 * 255.0 / 224;
  const auto fixed = [](double factor) {
    return static_cast<std::int32_t>(std::round(factor * (1 << kYuvMatrixBits)));
  };
  YuvMatrix matrix{fixed(is_full ? 1 : 255.0 / 219), fixed(chroma * (1 - red)),
                   fixed(-chroma * (1 - blue) * blue / green), fixed(-chroma * (1 - red) * red / green),
                   fixed(chroma * (1 - blue))};
  const auto bias = [&](std::int32_t of_chroma) {
    return ((1 << (kYuvMatrixBits - 1)) - (is_full ? 0 : 16) * matrix.luma - 128 * of_chroma) * (1 << kSampleBits);
  };
  matrix.red_bias = bias(matrix.red_v);
  matrix.green_bias = bias(matrix.green_u + matrix.green_v);
  matrix.blue_bias = bias(matrix.blue_u);
  return matrix;
}

// U is to blue as V is to red.
void exchange_red_and_blue(CameraPlan& plan) {
  std::swap(plan.channels[plan.is_yuv ? 1 : 0], plan.channels[2]);
  std::swap(plan.matrix.red_v, plan.matrix.blue_u);
  std::swap(plan.matrix.green_v, plan.matrix.green_u);
  std::swap(plan.matrix.red_bias, plan.matrix.blue_bias);
}

}  // namespace

Status infer(const Camera& op, Inputs inputs, TensorInfo& output) {
  if (inputs.empty() || inputs.size() > 3) return invalid("a frame is in 1 to 3 tensors", "got ", inputs.size());
  if (op.frame.format > FrameLayout::Format::Rgb || op.color_space > Camera::ColorSpace::Bt709Limited ||
      op.filter > Camera::Filter::Antialiased || op.order > Camera::Order::Bgr) {
    return invalid("unknown format, colour space, filter or order");
  }
  TREFOIL_TRY(check_geometry(op, output));
  for (int c = 0; c < 3; ++c) {
    TREFOIL_TRY(check_channel(op.frame, c, inputs));
    if (!std::isfinite(op.mean[c]) || !std::isfinite(op.scale[c])) {
      return invalid("mean and scale must be finite", "channel ", c, " has ", op.mean[c], " and ", op.scale[c]);
    }
  }
  const DataType type = output.data_type() != DataType::Unknown ? output.data_type() : DataType::F32;
  if (!is_float(type) && !is_quantized(type) && type != DataType::U8 && type != DataType::S32) {
    return unsupported("wrong data type", "output is ", type, "; expected a float, a quantised type, U8 or S32");
  }
  const auto [height, width] = output_size(op, output);
  const Shape shape = op.layout == Camera::Layout::Nchw ? Shape{1, 3, height, width} : Shape{1, height, width, 3};
  return settle_output(output, output.shape().rank() == 3 ? without_axis(shape, 0) : shape, type);
}

CameraPlan lower(const Camera& op, Inputs inputs, const TensorInfo& output) {
  CameraPlan plan = geometry_of(op, output);
  plan.is_yuv = op.frame.format == FrameLayout::Format::Yuv420;
  plan.matrix = matrix_of(op.color_space);
  plan.filter = op.filter;
  plan.is_planar = op.layout == Camera::Layout::Nchw;
  for (int c = 0; c < 3; ++c) {
    const FrameLayout::Channel& channel = op.frame.channels[c];
    plan.channels[c] = {static_cast<std::int32_t>(input_with(c, inputs)), static_cast<std::int32_t>(channel.offset),
                        channel.row_stride, channel.pixel_stride};
    plan.padding[c] = op.padding[c];
    plan.mean[c] = op.mean[c];
    plan.scale[c] = op.scale[c];
  }
  if (op.order == Camera::Order::Bgr) exchange_red_and_blue(plan);
  plan.output = encoding(output);
  return plan;
}

}  // namespace ops

Result<FrameTransform> FrameTransform::create(const op::CameraToTensor& op, const TensorInfo& output) {
  TREFOIL_TRY(ops::check_geometry(op, output));
  const CameraPlan plan = ops::geometry_of(op, output);
  const CameraAxis& rows = plan.is_transposed ? plan.x : plan.y;
  const CameraAxis& columns = plan.is_transposed ? plan.y : plan.x;
  FrameTransform transform;
  transform.source_ = {plan.y.first_input, plan.x.first_input, plan.y.inputs, plan.x.inputs};
  transform.content_ = {rows.first_output, columns.first_output, rows.outputs, columns.outputs};
  transform.is_transposed_ = plan.is_transposed;
  transform.reverses_x_ = plan.x.is_reversed != 0;
  transform.reverses_y_ = plan.y.is_reversed != 0;
  return transform;
}

FrameTransform::Point FrameTransform::to_frame(Point in_tensor) const {
  double x = (double{in_tensor.x} - content_.left) / content_.width;
  double y = (double{in_tensor.y} - content_.top) / content_.height;
  if (is_transposed_) std::swap(x, y);
  return {static_cast<float>(source_.left + (reverses_x_ ? 1 - x : x) * source_.width),
          static_cast<float>(source_.top + (reverses_y_ ? 1 - y : y) * source_.height)};
}

FrameTransform::Box FrameTransform::to_frame(const Box& in_tensor) const {
  const Point a = to_frame(Point{in_tensor.left, in_tensor.top});
  const Point b = to_frame(Point{in_tensor.right, in_tensor.bottom});
  const auto cut = [](float value, std::int32_t first, std::int32_t count) {
    return std::clamp(value, static_cast<float>(first), static_cast<float>(first + count));
  };
  return {cut(std::min(a.x, b.x), source_.left, source_.width), cut(std::min(a.y, b.y), source_.top, source_.height),
          cut(std::max(a.x, b.x), source_.left, source_.width), cut(std::max(a.y, b.y), source_.top, source_.height)};
}

}  // namespace trefoil
