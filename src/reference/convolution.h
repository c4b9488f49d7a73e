#pragma once

#include <algorithm>
#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

template <class T>
using Weight = std::conditional_t<std::is_same_v<T, std::int16_t>, std::int8_t, T>;

// The sum behind one output element. Vector units sum 8-bit products in 32 bits, which is enough unless the layer
// is deep.
template <class T>
class Sum {
 public:
  explicit Sum(const ConvolutionPlan& plan) : plan_(plan) {}

  void add(const T* input, std::int32_t input_stride, const Weight<T>* weights) {
    const std::int32_t weight_stride = plan_.weight_strides.input;
    if constexpr (!std::is_integral_v<T>) {
      for (std::int32_t i = 0; i < plan_.group_inputs; ++i) {
        total_ += static_cast<float>(input[i * input_stride]) * static_cast<float>(weights[i * weight_stride]);
      }
    } else {
      // In parts that fit 32 bits, which a microcontroller adds faster.
      constexpr std::int32_t kPart = 256;
      const std::int32_t weight_zero_point = plan_.weight_quantization.zero_point();
      for (std::int32_t i = 0; i < plan_.group_inputs;) {
        std::int32_t part = 0;
        for (const std::int32_t end = i + std::min(kPart, plan_.group_inputs - i); i < end; ++i) {
          part += (input[i * input_stride] - plan_.input.zero_point) * (weights[i * weight_stride] - weight_zero_point);
        }
        total_ += part;
      }
    }
  }

  /// For a plan that `keeps_sums`.
  std::int32_t with_bias(const ConvolutionExtras& extras, std::int32_t channel) {
    if (plan_.bias_type == DataType::S32) total_ += static_cast<const std::int32_t*>(extras.bias)[channel];
    return static_cast<std::int32_t>(total_);
  }

  T finish(const ConvolutionExtras& extras, std::int32_t pixel, std::int32_t channel) {
    const void* bias = extras.bias;
    if constexpr (!std::is_integral_v<T>) {
      if (plan_.bias_type != DataType::Unknown) total_ += static_cast<float>(static_cast<const T*>(bias)[channel]);
      if (channel < plan_.addend_channels) total_ += extras.addend[pixel * plan_.addend_channels + channel];
      if (plan_.has_slopes && total_ < 0) total_ *= extras.slopes[channel];
      return static_cast<T>(plan_.stage.finish(total_));
    } else {
      if (plan_.bias_type == DataType::S32) total_ += static_cast<const std::int32_t*>(bias)[channel];
      if (plan_.bias_type == DataType::S64) total_ += static_cast<const std::int64_t*>(bias)[channel];
      const Multiplier factor = extras.multipliers[channel];
      auto sum = static_cast<std::int64_t>(total_);
      // Only an S32 bias beyond its documented range comes to this, and then all backends wrap alike.
      if (sizeof(T) == 1 && sum != saturate(sum) && !plan_.is_deep()) sum = static_cast<std::int32_t>(total_);
      return static_cast<T>(
          plan_.stage.finish(plan_.wide_sums() ? rescale_wide(sum, factor) : rescale_any(sum, factor)));
    }
  }

 private:
  const ConvolutionPlan& plan_;
  std::conditional_t<std::is_integral_v<T>, std::uint64_t, float> total_ = 0;
};

template <class T>
Sum<T> window_sum(const ConvolutionPlan& plan, const T* image, const Weight<T>* filter, std::int32_t y,
                  std::int32_t x) {
  Sum<T> sum(plan);
  for (std::int32_t tap_y = 0; tap_y < plan.y.size; ++tap_y) {
    const std::int32_t row = plan.transposed ? plan.y.transposed_source(y, tap_y) : plan.y.source(y, tap_y);
    if (!plan.y.contains(row)) continue;
    for (std::int32_t tap_x = 0; tap_x < plan.x.size; ++tap_x) {
      const std::int32_t column = plan.transposed ? plan.x.transposed_source(x, tap_x) : plan.x.source(x, tap_x);
      if (!plan.x.contains(column)) continue;
      sum.add(image + (row * plan.x.input + column) * plan.input_channels(), 1,
              filter + (tap_y * plan.x.size + tap_x) * plan.weight_strides.tap);
    }
  }
  return sum;
}

template <class T, class Output>
void convolution(const ConvolutionPlan& plan, const T* input, const Weight<T>* weights, const ConvolutionExtras& extras,
                 Output* output) {
  std::int32_t pixel = 0;
  for (std::int32_t n = 0; n < plan.batch; ++n) {
    const T* image = input + n * plan.y.input * plan.x.input * plan.input_channels();
    for (std::int32_t y = 0; y < plan.y.output; ++y) {
      for (std::int32_t x = 0; x < plan.x.output; ++x, ++pixel) {
        for (std::int32_t channel = 0; channel < plan.output_channels(); ++channel) {
          const T* group = image + channel / plan.group_outputs * plan.group_inputs;
          Sum<T> sum = window_sum(plan, group, weights + channel * plan.weight_strides.output, y, x);
          if constexpr (std::is_same_v<Output, T>) {
            *output++ = sum.finish(extras, pixel, channel);
          } else {
            *output++ = sum.with_bias(extras, channel);
          }
        }
      }
    }
  }
}

template <class T>
void matmul(const MatMulPlan& plan, const Multiplier* multipliers, const T* a, const Weight<T>* b, T* output) {
  const ConvolutionPlan& product = plan.product;
  const std::int32_t rows = product.x.output;
  const std::int32_t row_stride = plan.transpose_a ? 1 : product.group_inputs;
  plan.batches.for_each([&](std::int32_t /*batch*/, const Loop::Offsets& at) {
    for (std::int32_t row = 0; row < rows; ++row) {
      for (std::int32_t column = 0; column < product.group_outputs; ++column) {
        Sum<T> sum(product);
        sum.add(a + at[0] + row * row_stride, plan.transpose_a ? rows : 1,
                b + at[1] + column * product.weight_strides.output);
        *output++ = sum.finish({multipliers}, 0, column);
      }
    }
  });
}

}  // namespace trefoil::reference::typed
