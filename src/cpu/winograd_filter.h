// The scalar side of Winograd's F(4, 3) in F32, which its forms for one axis and for two share.
#pragma once

#include "core/four_floats.h"
#include "cpu/kernels/signatures.h"

namespace trefoil::cpu {

/// The filter, as a polynomial, at each point, over the product of that point's distances to the others.
inline void evaluate_filter(const FourFloats (&taps)[3], FourFloats (&values)[6]) {
  constexpr auto kA = static_cast<float>(simd::kWinogradInnerPoint);
  constexpr auto kB = static_cast<float>(simd::kWinogradOuterPoint);
  // Written with a^2 = 1/2 and b^2 = 2.
  const FourFloats even_a = taps[0] + taps[2] / 2;
  const FourFloats even_b = taps[0] + taps[2] * 2;
  values[0] = taps[0];
  values[1] = (even_a + kA * taps[1]) / -1.5F;
  values[2] = (even_a - kA * taps[1]) / -1.5F;
  values[3] = (even_b + kB * taps[1]) / 6;
  values[4] = (even_b - kB * taps[1]) / 6;
  values[5] = taps[2];
}

/// The inverse of evaluate_filter, for one tap.
template <class ValueAt>
float recover_tap(std::size_t tap, ValueAt value_at) {
  constexpr auto kFactor = static_cast<float>(-0.75 / simd::kWinogradInnerPoint);
  return tap == 1 ? (value_at(1) - value_at(2)) * kFactor : value_at(tap == 0 ? 0 : 5);
}

/// Does for one sum, which includes its bias, what the output transform would.
inline void finish_directly(const simd::WinogradOutputTask& task, std::size_t pixel, std::size_t channel, float sum) {
  const auto element_of = [&](const std::byte* floats) { return reinterpret_cast<const float*>(floats)[channel]; };
  if (task.addends != nullptr) sum += element_of(task.addends[pixel]);
  if (task.epilogue.has_slopes && sum < 0) sum *= element_of(task.slopes);
  reinterpret_cast<float*>(task.outputs[pixel])[channel] = task.epilogue.stage.finish(sum);
}

}  // namespace trefoil::cpu
