#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

// The pixels of a window that lie inside the image.
struct Extent {
  Extent(const WindowAxis& axis, std::int32_t position)
      : first(std::max<std::int32_t>(axis.source(position, 0), 0)),
        last(std::min(axis.source(position, axis.size), axis.input)) {}

  std::int32_t first;
  std::int32_t last;
};

template <class T>
T pool_window(const PoolPlan& plan, const T* channel, Extent rows, Extent columns) {
  using Wide = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;
  const auto pixel = [&](std::int32_t y, std::int32_t x) {
    return static_cast<Wide>(channel[(y * plan.x.input + x) * plan.channels]);
  };
  const bool is_max = plan.kind == op::Pooling::Kind::Max;
  const bool is_l2 = !std::is_integral_v<T> && plan.kind == op::Pooling::Kind::L2;
  Wide result = is_max ? pixel(rows.first, columns.first) : 0;
  for (std::int32_t y = rows.first; y < rows.last; ++y) {
    for (std::int32_t x = columns.first; x < columns.last; ++x) {
      const Wide value = pixel(y, x);
      if constexpr (!std::is_integral_v<T>) {
        if (std::isnan(value)) return static_cast<T>(value);
      }
      result = is_max ? std::max(result, value) : result + (is_l2 ? value * value : value);
    }
  }
  const std::int32_t divisor =
      is_max || plan.kind == op::Pooling::Kind::Sum ? 1 : (rows.last - rows.first) * (columns.last - columns.first);
  if constexpr (!std::is_integral_v<T>) {
    result /= static_cast<float>(divisor);
    return static_cast<T>(plan.stage.finish(is_l2 ? std::sqrt(result) : result));
  } else {
    return static_cast<T>(plan.stage.finish(rounding_divide(result, divisor)));
  }
}

template <class T>
void pool(const PoolPlan& plan, const T* input, T* output) {
  for (std::int32_t n = 0; n < plan.batch; ++n) {
    const T* image = input + n * plan.y.input * plan.x.input * plan.channels;
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      for (std::int32_t x = 0; x < plan.x.output; ++x) {
        for (std::int32_t c = 0; c < plan.channels; ++c) {
          *output++ = pool_window(plan, image + c, {plan.y, y}, {plan.x, x});
        }
      }
    }
  }
}

}  // namespace trefoil::reference::typed
