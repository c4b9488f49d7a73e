// From a camera's frame to a network's input in one pass. docs/camera.md is the guide.
#pragma once

#include <trefoil/ops.h>

namespace trefoil {

/// Where the bytes of a frame lie. The functions describe the usual formats, whose planes follow one another with no
/// gap. Their `row_stride` is that of the first plane, in bytes, and 0 stands for rows with no padding.
struct TREFOIL_API FrameLayout {
  enum class Format : std::uint8_t {
    Yuv420,  ///< U and V have one sample for each 2x2 pixels, rounded up
    Rgb,
  };
  /// In bytes. An Android `Image.Plane` has the same two strides.
  struct Channel {
    std::int32_t row_stride = 0;
    std::int32_t pixel_stride = 1;  ///< from 1 to 4
    std::size_t offset = 0;         ///< of the first sample, in the tensor that holds the channel
  };

  Format format = Format::Yuv420;
  Size2D size{0, 0};
  Channel channels[3] = {};  ///< Y, U and V, or R, G and B

  static FrameLayout nv21(Size2D size, std::int32_t row_stride = 0);
  static FrameLayout nv12(Size2D size, std::int32_t row_stride = 0);
  /// Rows of U and V have half the stride, rounded up.
  static FrameLayout i420(Size2D size, std::int32_t row_stride = 0);
  /// As on Android: V comes first, and half the stride is rounded up to a multiple of 16. So is a `row_stride` of 0.
  static FrameLayout yv12(Size2D size, std::int32_t row_stride = 0);
  /// Alpha is ignored.
  static FrameLayout rgba(Size2D size, std::int32_t row_stride = 0);
  static FrameLayout bgra(Size2D size, std::int32_t row_stride = 0);

  /// Up to and with the last sample, which is the least that one tensor with all the channels needs.
  std::size_t bytes() const;
};

/// Whole pixels of an image.
struct Region2D {
  std::int32_t top = 0;
  std::int32_t left = 0;
  std::int32_t height = 0;
  std::int32_t width = 0;
};

namespace op {

/// (frame), (Y, U and V) or (Y, U, V) -> an image of three channels, with or without a batch axis of 1.
///
/// Inputs are dense U8 tensors of any shape, whose bytes `frame` describes. The output is F32 unless it is described
/// as another float, a quantised type, U8 or S32. Its bytes are the same on every backend. The steps are, in order:
/// crop, rotate, mirror, resize, convert to RGB levels from 0 to 255, pad, and normalise.
struct CameraToTensor {
  using Signature = detail::Signature<detail::One, detail::Many>;
  enum class ColorSpace : std::uint8_t { Bt601Full, Bt601Limited, Bt709Full, Bt709Limited };
  enum class Filter : std::uint8_t {
    Nearest,
    Bilinear,     ///< between the four nearest pixels, however much the image shrinks
    Area,         ///< the mean of what an output pixel covers
    Antialiased,  ///< bilinear, and wider by as much as the image shrinks
  };
  enum class Fit : std::uint8_t {
    Stretch,
    CenterCrop,        ///< keeps the proportions, and drops what does not fit on both sides
    Letterbox,         ///< keeps the proportions, and pads both sides, with the odd pixel last
    LetterboxTopLeft,  ///< the same, with all the padding last
  };
  enum class Layout : std::uint8_t { Nhwc, Nchw };
  enum class Order : std::uint8_t { Rgb, Bgr };

  FrameLayout frame{};
  /// Of the output. It may be left at 0x0 if the output has a shape.
  Size2D size{0, 0};
  /// Of a YUV frame. The default is JPEG's, which Android's cameras also give.
  ColorSpace color_space = ColorSpace::Bt601Full;
  /// In the frame as it is stored. The default is all of it.
  std::optional<Region2D> crop{};
  std::int32_t rotation = 0;  ///< clockwise: 0, 90, 180 or 270 degrees
  bool mirror = false;        ///< exchanges left and right
  Filter filter = Filter::Bilinear;
  Fit fit = Fit::Stretch;
  Layout layout = Layout::Nhwc;
  Order order = Order::Rgb;

  // For each of the output's channels, in its order. The real value is (level - mean) * scale.
  std::uint8_t padding[3] = {0, 0, 0};  ///< a level
  float mean[3] = {0, 0, 0};
  float scale[3] = {1, 1, 1};
};

}  // namespace op

/// Takes what a network found in the output of a CameraToTensor back to the frame as it is stored. Coordinates are in
/// pixels, and an image reaches from (0, 0) to (width, height).
class TREFOIL_API FrameTransform {
 public:
  struct Point {
    float x = 0;
    float y = 0;
  };
  struct Box {
    float left = 0;
    float top = 0;
    float right = 0;
    float bottom = 0;
  };

  /// `output` is only read for its shape, and may be left out if `op` has a size.
  static Result<FrameTransform> create(const op::CameraToTensor& op, const TensorInfo& output = {});

  /// The part of the frame that the tensor shows.
  const Region2D& source() const { return source_; }
  /// The part of the tensor that is not padding.
  const Region2D& content() const { return content_; }

  Point to_frame(Point in_tensor) const;
  /// The result is cut to `source`, and has its sides in order however the image was turned.
  Box to_frame(const Box& in_tensor) const;

 private:
  Region2D source_;
  Region2D content_;
  bool is_transposed_ = false;
  bool reverses_x_ = false;
  bool reverses_y_ = false;
};

}  // namespace trefoil
