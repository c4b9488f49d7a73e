// From a camera's frame to a tensor.
#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

using Camera = op::CameraToTensor;

// The usual formats, three bytes a pixel, and channels that have nothing in common.
FrameLayout draw_frame_layout(Random& random) {
  const Size2D size{random.between(1, 70), random.one_in(4) ? random.between(1, 20) : random.between(30, 150)};
  const std::int32_t gap = random.pick({0, 0, 1, 13});
  const int kind = random.between(0, 6);
  if (kind < 3)
    return random.pick({FrameLayout::nv21, FrameLayout::nv12, FrameLayout::i420, FrameLayout::yv12})(size,
                                                                                                     size.width + gap);
  if (kind == 3) return random.pick({FrameLayout::rgba, FrameLayout::bgra})(size, 4 * size.width + gap);
  const std::int32_t stride = 3 * size.width + gap;
  FrameLayout frame{FrameLayout::Format::Rgb, size, {{stride, 3, 0}, {stride, 3, 1}, {stride, 3, 2}}};
  if (kind == 4) return frame;
  frame.format = random.pick({FrameLayout::Format::Yuv420, FrameLayout::Format::Rgb});
  for (FrameLayout::Channel& channel : frame.channels) {
    channel = {4 * size.width + random.between(0, 1), random.between(1, 4),
               static_cast<std::size_t>(random.between(0, 3))};
  }
  return frame;
}

// Each ends with its last sample.
std::vector<Operand> draw_frame_tensors(Random& random, const FrameLayout& frame) {
  const int count = random.pick({1, 1, 2, 3});
  std::vector<Operand> tensors;
  for (int tensor = 0; tensor < count; ++tensor) {
    std::int32_t bytes = 0;
    for (int c = tensor; c < (tensor + 1 < count ? tensor + 1 : 3); ++c) {
      bytes = std::max(bytes, static_cast<std::int32_t>(frame.channels[c].offset + channel_span(frame, c)));
    }
    // Black and white give the largest sums.
    const bool is_extreme = random.one_in(4);
    for (std::byte& sample : tensors.emplace_back(TensorInfo({bytes}, DataType::U8)).bytes) {
      sample = static_cast<std::byte>(is_extreme ? random.pick({0, 255, 255}) : random.between(0, 255));
    }
  }
  return tensors;
}

}  // namespace

void draw(Random& random, DataType type, Cases<CameraPlan>& cases) {
  Camera op{draw_frame_layout(random)};
  const Size2D frame = op.frame.size;
  op.size = random.one_in(6) ? frame : Size2D{random.between(1, 80), random.between(1, random.one_in(3) ? 9 : 80)};
  if (random.one_in(3)) {
    const Size2D size{random.between(1, frame.height), random.between(1, frame.width)};
    op.crop = {random.between(0, frame.height - size.height), random.between(0, frame.width - size.width), size.height,
               size.width};
  }
  op.color_space = static_cast<Camera::ColorSpace>(random.between(0, 3));
  op.rotation = 90 * random.between(0, 3);
  op.mirror = random.one_in(2);
  op.filter = static_cast<Camera::Filter>(random.between(0, 3));
  op.fit = static_cast<Camera::Fit>(random.between(0, 3));
  op.layout = random.pick({Camera::Layout::Nhwc, Camera::Layout::Nchw});
  op.order = random.pick({Camera::Order::Rgb, Camera::Order::Bgr});
  // Bytes are most often the levels themselves, or those less 128.
  const bool keeps_levels = random.one_in(2);
  for (int c = 0; c < 3; ++c) {
    op.padding[c] = static_cast<std::uint8_t>(random.bits());
    op.mean[c] = keeps_levels ? 0 : random.real(0, 128);
    op.scale[c] = keeps_levels || is_plain(type) ? 1 : random.power(-7, -5) * (random.one_in(20) ? 0x1p-125F : 1);
  }
  const std::string description = join({describe(frame), " frame, filter ", static_cast<int>(op.filter), ", fit ",
                                        static_cast<int>(op.fit), ", rotation ", op.rotation});
  const QuantizationInfo of_levels(1, type == DataType::QASYMM8_SIGNED ? -128 : 0);
  const TensorInfo output(type, keeps_levels && is_quantized(type) ? of_levels : draw_quantization(random, type));
  add_case(op, {description, draw_frame_tensors(random, op.frame), output}, cases);
}

}  // namespace trefoil::test
