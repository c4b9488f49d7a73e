// Converts a camera frame to a network's input in one pass. docs/camera.md is the guide.
#pragma once

#include <trefoil/ops.h>

namespace trefoil {

/// The layout of a frame's bytes. The static functions describe the common formats, whose planes follow one another
/// with no gap. Their `row_stride` is that of the first plane in bytes, and 0 means that rows have no padding.
struct TREFOIL_API FrameLayout {
  enum class Format : std::uint8_t {
    Yuv420,  ///< U and V have one sample for each 2x2 pixels, rounded up
    Rgb,
  };
  /// The strides and offset of one channel, in bytes. An Android `Image.Plane` has the same two strides.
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
  /// The U and V planes have half the row stride, rounded up.
  static FrameLayout i420(Size2D size, std::int32_t row_stride = 0);
  /// Android's layout: V comes before U, and both have half the row stride, rounded up to a multiple of 16. If
  /// `row_stride` is 0, it is the width rounded up to a multiple of 16.
  static FrameLayout yv12(Size2D size, std::int32_t row_stride = 0);
  /// Alpha is ignored.
  static FrameLayout rgba(Size2D size, std::int32_t row_stride = 0);
  static FrameLayout bgra(Size2D size, std::int32_t row_stride = 0);

  /// The bytes up to and including the last sample. A tensor that holds all the channels must be at least this large.
  std::size_t bytes() const;
};

/// A rectangle of whole pixels in an image.
struct Region2D {
  std::int32_t top = 0;
  std::int32_t left = 0;
  std::int32_t height = 0;
  std::int32_t width = 0;
};

namespace op {

/// Converts a frame to an image of three channels, with or without a batch axis of size 1.
///
/// Pass the frame as one tensor, as two (Y, and U with V) or as three (Y, U and V). They are dense U8 tensors of any
/// shape, and `frame` describes their bytes. The output is F32, unless you describe it as another float type, a
/// quantised type, U8 or S32. It is bit-identical on every backend. The steps are, in order: crop, rotate, mirror,
/// resize, convert to RGB levels from 0 to 255, pad, and normalise.
struct CameraToTensor {
  using Signature = detail::Signature<detail::One, detail::Many>;
  enum class ColorSpace : std::uint8_t { Bt601Full, Bt601Limited, Bt709Full, Bt709Limited };
  enum class Filter : std::uint8_t {
    Nearest,
    Bilinear,     ///< interpolates between the four nearest pixels, however much the image shrinks
    Area,         ///< averages the input pixels that an output pixel covers
    Antialiased,  ///< bilinear, with a filter that widens as much as the image shrinks
  };
  enum class Fit : std::uint8_t {
    Stretch,
    CenterCrop,        ///< keeps the aspect ratio, and crops both sides
    Letterbox,         ///< keeps the aspect ratio, and pads both sides; an odd pixel goes at the end
    LetterboxTopLeft,  ///< keeps the aspect ratio, and pads only the right or the bottom
  };
  enum class Layout : std::uint8_t { Nhwc, Nchw };
  enum class Order : std::uint8_t { Rgb, Bgr };

  FrameLayout frame{};
  /// The size of the output. It may be left at 0x0 if the output already has a shape.
  Size2D size{0, 0};
  /// The colour space of a YUV frame. The default is JPEG's, which Android's cameras also use.
  ColorSpace color_space = ColorSpace::Bt601Full;
  /// The part of the frame to use, before any rotation or mirroring. The default is the whole frame.
  std::optional<Region2D> crop{};
  std::int32_t rotation = 0;  ///< clockwise: 0, 90, 180 or 270 degrees
  bool mirror = false;        ///< exchanges left and right
  Filter filter = Filter::Bilinear;
  Fit fit = Fit::Stretch;
  Layout layout = Layout::Nhwc;
  Order order = Order::Rgb;

  // These have one value for each output channel, in the output's order. The real value is (level - mean) * scale.
  std::uint8_t padding[3] = {0, 0, 0};  ///< the level, from 0 to 255, of padded pixels
  float mean[3] = {0, 0, 0};
  float scale[3] = {1, 1, 1};
};

}  // namespace op

/// Maps points and boxes, such as detections, from the output of a CameraToTensor back to the original frame.
/// Coordinates are in pixels, and an image reaches from (0, 0) to (width, height).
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

  /// Only the shape of `output` is used, and it may be omitted if `op` has a size.
  static Result<FrameTransform> create(const op::CameraToTensor& op, const TensorInfo& output = {});

  /// The part of the frame that the tensor shows.
  const Region2D& source() const { return source_; }
  /// The part of the tensor that is not padding.
  const Region2D& content() const { return content_; }

  Point to_frame(Point in_tensor) const;
  /// The result is clipped to `source`, and has left <= right and top <= bottom however the image was rotated.
  Box to_frame(const Box& in_tensor) const;

 private:
  Region2D source_;
  Region2D content_;
  bool is_transposed_ = false;
  bool reverses_x_ = false;
  bool reverses_y_ = false;
};

}  // namespace trefoil
