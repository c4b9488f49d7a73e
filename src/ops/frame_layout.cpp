#include <trefoil/camera.h>

#include <algorithm>

#include "core/types.h"
#include "ops/camera.h"

namespace trefoil {
namespace {

// Sizes are not checked until `validate`, so these must not overflow on any.
std::int32_t saturated_stride(std::int64_t stride) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(stride, 0, INT32_MAX));
}
std::size_t saturated_offset(std::int64_t offset) {
  return static_cast<std::size_t>(std::clamp<std::int64_t>(offset, 0, PTRDIFF_MAX));
}
std::int64_t chroma_samples(std::int64_t pixels) { return (pixels + 1) / 2; }

FrameLayout semi_planar(Size2D size, std::int32_t row_stride, std::size_t u, std::size_t v) {
  const std::int32_t luma = row_stride != 0 ? row_stride : size.width;
  // A row of pairs is one byte longer than an odd width.
  const std::int32_t chroma = std::max(luma, saturated_stride(2 * chroma_samples(size.width)));
  const std::size_t start = saturated_offset(std::int64_t{luma} * size.height);
  return {FrameLayout::Format::Yuv420, size, {{luma, 1, 0}, {chroma, 2, start + u}, {chroma, 2, start + v}}};
}

FrameLayout planar(Size2D size, std::int32_t row_stride, std::int64_t alignment) {
  const std::int32_t luma =
      row_stride != 0 ? row_stride : saturated_stride(round_up<std::int64_t>(size.width, alignment));
  const std::int32_t chroma = saturated_stride(round_up(chroma_samples(luma), alignment));
  const std::int64_t second = std::int64_t{luma} * size.height;
  const std::int64_t third = second + chroma * chroma_samples(size.height);
  return {FrameLayout::Format::Yuv420,
          size,
          {{luma, 1, 0}, {chroma, 1, saturated_offset(second)}, {chroma, 1, saturated_offset(third)}}};
}

FrameLayout four_bytes_a_pixel(Size2D size, std::int32_t row_stride, std::size_t red, std::size_t blue) {
  const std::int32_t stride = row_stride != 0 ? row_stride : saturated_stride(std::int64_t{4} * size.width);
  return {FrameLayout::Format::Rgb, size, {{stride, 4, red}, {stride, 4, 1}, {stride, 4, blue}}};
}

}  // namespace

FrameLayout FrameLayout::nv21(Size2D size, std::int32_t row_stride) { return semi_planar(size, row_stride, 1, 0); }
FrameLayout FrameLayout::nv12(Size2D size, std::int32_t row_stride) { return semi_planar(size, row_stride, 0, 1); }
FrameLayout FrameLayout::i420(Size2D size, std::int32_t row_stride) { return planar(size, row_stride, 1); }
FrameLayout FrameLayout::rgba(Size2D size, std::int32_t row_stride) {
  return four_bytes_a_pixel(size, row_stride, 0, 2);
}
FrameLayout FrameLayout::bgra(Size2D size, std::int32_t row_stride) {
  return four_bytes_a_pixel(size, row_stride, 2, 0);
}

FrameLayout FrameLayout::yv12(Size2D size, std::int32_t row_stride) {
  FrameLayout layout = planar(size, row_stride, 16);
  std::swap(layout.channels[1], layout.channels[2]);
  return layout;
}

std::size_t FrameLayout::bytes() const {
  std::size_t most = 0;
  for (int c = 0; c < 3; ++c) most = std::max(most, channels[c].offset + saturated_offset(channel_span(*this, c)));
  return most;
}

Size2D channel_size(const FrameLayout& frame, int channel) {
  if (frame.format != FrameLayout::Format::Yuv420 || channel == 0) return frame.size;
  return {divide_up<std::int32_t>(frame.size.height, 2), divide_up<std::int32_t>(frame.size.width, 2)};
}

std::int64_t channel_span(const FrameLayout& frame, int channel) {
  const auto [height, width] = channel_size(frame, channel);
  if (height < 1 || width < 1) return 0;
  const FrameLayout::Channel& strides = frame.channels[channel];
  return std::int64_t{height - 1} * strides.row_stride + std::int64_t{width - 1} * strides.pixel_stride + 1;
}

}  // namespace trefoil
