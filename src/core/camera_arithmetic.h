// The fixed-point formats in which a camera's frame is resized and converted. src/reference/camera.cpp specifies their
// use, and every sum there fits 32 bits.
#pragma once

#include <cstdint>

namespace trefoil {

/// A filter's weights are never negative, and add up to exactly 2^14, so that a flat image stays as it is.
inline constexpr int kTapBits = 14;
/// A filtered sample keeps 7 bits below its level, and so still fits int16.
inline constexpr int kSampleBits = 7;
inline constexpr int kYuvMatrixBits = 13;

/// red = luma * Y + red_v * V + red_bias, and so on. The biases take the offsets off Y, U and V, and round the result.
struct YuvMatrix {
  std::int32_t luma = 0;
  std::int32_t red_v = 0;
  std::int32_t green_u = 0;
  std::int32_t green_v = 0;
  std::int32_t blue_u = 0;
  std::int32_t red_bias = 0;
  std::int32_t green_bias = 0;
  std::int32_t blue_bias = 0;
};

}  // namespace trefoil
