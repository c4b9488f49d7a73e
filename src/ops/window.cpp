#include "ops/window.h"

#include <algorithm>

#include "core/error.h"
#include "core/types.h"

namespace trefoil::ops {
namespace {

bool is_sane(std::int32_t value, std::int32_t least) { return value >= least && value <= kMaxWindowReach; }

Status check_positive(const char* name, Size2D size) {
  if (is_sane(size.height, 1) && is_sane(size.width, 1)) return {};
  return invalid("out of range", name, " is ", size.height, "x", size.width, "; accepted: 1 to ", kMaxWindowReach);
}

std::int64_t reach(std::int32_t size, std::int32_t dilation) { return (size - 1LL) * dilation + 1; }

// The output extent is negative if the window does not fit.
WindowAxis slide(WindowAxis axis, std::int32_t padding_after, bool same) {
  const auto covered = static_cast<std::int32_t>(reach(axis.size, axis.dilation));
  if (same) {
    axis.output = divide_up(axis.input, axis.stride);
    axis.padding = std::max<std::int32_t>((axis.output - 1) * axis.stride + covered - axis.input, 0) / 2;
  } else {
    const std::int32_t room = axis.input + axis.padding + padding_after - covered;
    axis.output = room < 0 ? -1 : room / axis.stride + 1;
  }
  return axis;
}

}  // namespace

Status Window::check() const {
  TREFOIL_TRY(check_positive("the window", size));
  TREFOIL_TRY(check_positive("stride", stride));
  TREFOIL_TRY(check_positive("dilation", dilation));
  if (std::max(reach(size.height, dilation.height), reach(size.width, dilation.width)) > kMaxWindowReach) {
    return invalid("the dilated window is too large", "the limit is ", kMaxWindowReach, " pixels");
  }
  const Dims sides{padding.top, padding.bottom, padding.left, padding.right};
  for (const std::int32_t side : sides) {
    if (!is_sane(side, 0)) return invalid("out of range", "padding is ", sides, "; accepted: 0 to ", kMaxWindowReach);
    if (padding.is_same && side != 0) return invalid("padding is both same and explicit", sides);
  }
  return {};
}

Status Window::check(const Shape& image) const {
  TREFOIL_TRY(check());
  if (std::max(image[1], image[2]) > kMaxWindowReach) {
    return invalid("image too large", "input is ", image, "; the limit is ", kMaxWindowReach, " pixels a side");
  }
  if (y(image).output >= 0 && x(image).output >= 0) return {};
  return invalid("the window is larger than the padded image", "it covers ", reach(size.height, dilation.height), "x",
                 reach(size.width, dilation.width), " pixels, and input is ", image);
}

WindowAxis Window::y(const Shape& image) const {
  return slide({image[1], 0, size.height, stride.height, dilation.height, padding.top}, padding.bottom,
               padding.is_same);
}

WindowAxis Window::x(const Shape& image) const {
  return slide({image[2], 0, size.width, stride.width, dilation.width, padding.left}, padding.right, padding.is_same);
}

}  // namespace trefoil::ops
