#include "cpu/feed.h"

#include <algorithm>

#include "core/types.h"
#include "ops/weight_formats.h"

namespace trefoil::cpu {
namespace {

using std::size_t;

constexpr std::int32_t kLeastDepthPerTap = 8;
constexpr size_t kMostShortTap = 32;

// A micro-kernel reads whole steps. It may read on into the next pixel of a converted image, where there is slack at
// the end and no NaN to survive the zero weights.
bool must_gather(const ConvolutionPlan& plan, const simd::GemmKernel& kernel) {
  const bool is_converted = weight_format(plan).packer == WeightFormat::Packer::ToSigned ||
                            kernel.operand_size != element_size(plan.input.type);
  // A group's taps lie apart, and would be gathered no faster than they are pointed at.
  if (plan.taps() > 1 && plan.group_inputs < kLeastDepthPerTap && plan.groups == 1) return true;
  return plan.group_inputs % kernel.step != 0 && !is_converted;
}

// With few channels, a tap is too short a loop, and its pointers cost as much as its products. Joining a row of taps
// costs one copy of the image. Like the rest of the packing, this must not depend on the image's size.
bool suits_window_rows(const ConvolutionPlan& plan, const simd::GemmKernel& kernel) {
  const WindowAxis& x = plan.x;
  if (plan.transposed || x.dilation > 1 || x.size < 3 || x.stride > x.size) return false;
  if (x.padding < 0 || x.padding >= x.size) return false;
  const auto inputs = static_cast<size_t>(plan.group_inputs);
  const size_t depth = x.size * inputs;
  const bool is_integer = !is_float(plan.input.type);
  // Without this, a group's taps lie apart, and each is pointed at or copied by itself.
  if (plan.groups > 1) return inputs <= kMostShortTap && (is_integer || depth % kernel.step == 0);
  // Integers may read on past the row, if that wastes little.
  const bool wastes_little = kernel.step <= 4 || 4 * round_up(depth, kernel.step) <= 5 * depth;
  const bool fills_steps = depth % kernel.step == 0 || (is_integer && wastes_little);
  // Narrow windows on an image's few colours are gathered faster, if they are floats.
  const bool has_short_taps = inputs < kLeastDepthPerTap
                                  ? x.size > 3 || is_integer
                                  : inputs <= std::max(4 * kernel.step, is_integer ? kMostShortTap : 0);
  return fills_steps && has_short_taps && depth >= std::min<size_t>(2 * kernel.step, kLeastDepthPerTap);
}

}  // namespace

Feed feed_for(const ConvolutionPlan& plan, const simd::GemmKernel& kernel) {
  if (suits_window_rows(plan, kernel)) return Feed::WindowRows;
  if (must_gather(plan, kernel)) return Feed::Gathered;
  return plan.is_pointwise() && plan.groups == 1 ? Feed::Pixels : Feed::Pointers;
}

}  // namespace trefoil::cpu
