#pragma once

#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

inline float blend(float low, float high, const ResizeSample& sample) {
  return low * (1 - sample.fraction) + high * sample.fraction;
}

inline std::int32_t blend(std::int32_t low, std::int32_t high, const ResizeSample& sample) {
  return low + (((high - low) * sample.fixed_fraction + (1 << (kResizeFractionBits - 1))) >> kResizeFractionBits);
}

// 8-bit values are blended with 8 more bits, so that only the last step rounds visibly.
template <class T>
auto widen(T value) {
  if constexpr (std::is_integral_v<T>) {
    return std::int32_t{sizeof(T) == 1 ? value * 256 : value};
  } else {
    return static_cast<float>(value);
  }
}

template <class T, class Wide>
T narrow(Wide value) {
  if constexpr (sizeof(T) == 1) value = (value + 128) >> 8;
  return static_cast<T>(value);
}

template <class T>
T box_mean(const ResizePlan& plan, const T* channel, const ResizeSample& y, const ResizeSample& x) {
  std::conditional_t<std::is_integral_v<T>, std::int32_t, float> sum = 0;
  for (std::int32_t row = y.low; row <= y.high; ++row) {
    for (std::int32_t column = x.low; column <= x.high; ++column) {
      sum += static_cast<decltype(sum)>(channel[(row * plan.x.input + column) * plan.channels]);
    }
  }
  const std::int32_t count = (y.high - y.low + 1) * (x.high - x.low + 1);
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(rounding_divide(sum, count));
  } else {
    return static_cast<T>(sum / static_cast<float>(count));
  }
}

template <class T>
void resize_pixel(const ResizePlan& plan, const T* image, const ResizeSample& y, const ResizeSample& x, T* output) {
  const auto pixel = [&](std::int32_t row, std::int32_t column) {
    return image + (row * plan.x.input + column) * plan.channels;
  };
  for (std::int32_t c = 0; c < plan.channels; ++c) {
    const auto along = [&](std::int32_t row) {
      return blend(widen(pixel(row, x.low)[c]), widen(pixel(row, x.high)[c]), x);
    };
    output[c] = plan.interpolation == op::Scale::Interpolation::Nearest ? pixel(y.low, x.low)[c]
                : plan.interpolation == op::Scale::Interpolation::Area
                    ? box_mean(plan, image + c, y, x)
                    : narrow<T>(blend(along(y.low), along(y.high), y));
  }
}

template <class T>
void resize(const ResizePlan& plan, const ResizeSample* samples, const T* input, T* output) {
  for (std::int32_t n = 0; n < plan.batch; ++n) {
    const T* image = input + n * plan.y.input * plan.x.input * plan.channels;
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      for (std::int32_t x = 0; x < plan.x.output; ++x, output += plan.channels) {
        resize_pixel(plan, image, samples[y], samples[plan.y.output + x], output);
      }
    }
  }
}

}  // namespace trefoil::reference::typed
