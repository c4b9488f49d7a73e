#include "reference/resize.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"

namespace trefoil::reference {
namespace {

using Interpolation = op::Scale::Interpolation;
using Sampling = op::Scale::Sampling;

// Input pixels per output pixel, as a ratio.
ResizePlan::Axis pitch(Sampling sampling, ResizePlan::Axis axis) {
  if (sampling == Sampling::AlignCorners && axis.output > 1) return {axis.input - 1, axis.output - 1};
  return axis;
}

float float_position(Sampling sampling, ResizePlan::Axis ratio, std::int32_t index) {
  const float centre = static_cast<float>(index) + (sampling == Sampling::HalfPixel ? 0.5F : 0);
  return centre * (static_cast<float>(ratio.input) / static_cast<float>(ratio.output));
}

// TFLite rounds the pitch of signed types to 10 bits. The drift that this causes is far more than one step on a
// large image, so it has to be shared.
double coarse_position(Sampling sampling, ResizePlan::Axis ratio, std::int32_t index) {
  const std::int64_t step = (1024LL * ratio.input + ratio.output / 2) / ratio.output;
  const std::int64_t position = index * step + (sampling == Sampling::HalfPixel ? step / 2 - 512 : 0);
  return static_cast<double>(position) / 1024;
}

double position_of(const ResizePlan& plan, ResizePlan::Axis axis, std::int32_t index) {
  const ResizePlan::Axis ratio = pitch(plan.sampling, axis);
  const float position = float_position(plan.sampling, ratio, index);
  if (plan.interpolation == Interpolation::Nearest) {
    return plan.sampling == Sampling::AlignCorners ? std::round(position) : std::floor(position);
  }
  if (plan.type == DataType::QASYMM8_SIGNED || plan.type == DataType::QSYMM16) {
    return coarse_position(plan.sampling, ratio, index);
  }
  return plan.sampling == Sampling::HalfPixel ? position - 0.5F : position;
}

}  // namespace

void fill_resize_samples(const ResizePlan& plan, ResizeSample* samples) {
  for (const ResizePlan::Axis axis : {plan.y, plan.x}) {
    for (std::int32_t index = 0; index < axis.output; ++index) {
      if (plan.interpolation == Interpolation::Area) {
        const std::int64_t start = std::int64_t{index} * axis.input;
        *samples++ = {saturate(start / axis.output), saturate((start + axis.input - 1) / axis.output), 0, 0};
        continue;
      }
      const double position = std::clamp<double>(position_of(plan, axis, index), 0, axis.input - 1);
      const double fraction = position - std::floor(position);
      *samples++ = {static_cast<std::int32_t>(position), static_cast<std::int32_t>(std::ceil(position)),
                    static_cast<float>(fraction),
                    static_cast<std::int32_t>(std::round(std::ldexp(fraction, kResizeFractionBits)))};
    }
  }
}

void resize(const ResizePlan& plan, const ResizeSample* samples, const void* input, void* output) {
  with_numeric_type(plan.type, [&](auto element) {
    using T = decltype(element);
    typed::resize(plan, samples, static_cast<const T*>(input), static_cast<T*>(output));
  });
}

}  // namespace trefoil::reference
