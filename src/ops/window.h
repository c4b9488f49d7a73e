#pragma once

#include "ops/plans.h"

namespace trefoil::ops {

/// A window on an NHWC image, as an operator's parameters give it.
struct Window {
  Size2D size;
  Size2D stride;
  Size2D dilation;
  Padding2D padding;

  /// Checks the parameters alone.
  Status check() const;
  /// Also that the window fits the padded image.
  Status check(const Shape& image) const;

  WindowAxis y(const Shape& image) const;
  WindowAxis x(const Shape& image) const;
};

/// Keeps every pixel coordinate, padding included, far inside an int32.
inline constexpr std::int32_t kMaxWindowReach = 1 << 28;

}  // namespace trefoil::ops
