// Random int8 layers through the by-hand library's tuned kernels, against the reference. Returns 0 if all are equal.
#include "micro/unpacked_layers.h"

#include <algorithm>

#include "board.h"
#include "ops/ops.h"
#include "reference/reference.h"

namespace {

using namespace trefoil;

std::uint32_t state = 1;
std::int32_t between(std::int32_t least, std::int32_t most) {
  state = state * 1664525 + 1013904223;
  return least + static_cast<std::int32_t>((state >> 8) % (most - least + 1));
}

constexpr int kMostBytes = 20000, kMostChannels = 300;
alignas(4) std::int8_t input[kMostBytes], weights[kMostBytes], expected[kMostBytes], actual[kMostBytes];
std::int32_t bias[kMostChannels], mantissas[kMostChannels];
std::int8_t exponents[kMostChannels];
Multiplier multipliers[kMostChannels];

TensorInfo int8(const Shape& shape, std::int32_t zero_point) {
  return {shape, DataType::QASYMM8_SIGNED, {1, zero_point}};
}

template <class Op>
bool make_plan(const Op& op, const TensorInfo& image, const TensorInfo& filters, std::int32_t channels,
               ConvolutionPlan& plan) {
  const TensorInfo offsets({channels}, DataType::S32);
  const TensorInfo* inputs[] = {&image, &filters, between(0, 3) > 0 ? &offsets : nullptr};
  TensorInfo output(DataType::QASYMM8_SIGNED, {1, between(0, 1) == 0 ? -128 : between(-128, 50)});
  if (!ops::infer(op, inputs, output).ok()) return false;
  plan = ops::lower(op, inputs, output);
  const std::size_t largest = std::max({image.byte_size(), filters.byte_size(), output.byte_size()});
  return largest + 4 < kMostBytes && output.byte_size() * plan.taps() * plan.group_inputs < 150000;
}

bool draw(ConvolutionPlan& plan) {
  const bool is_plain = between(0, 1) == 0, is_wide = between(0, 5) == 0;
  const Size2D window = between(0, 2) == 0 ? Size2D{} : Size2D{between(1, 5), between(1, 5)};
  const auto spacing = [&] { return is_plain ? Size2D{} : Size2D{between(1, 3), between(1, 3)}; };
  const Size2D stride = spacing(), dilation = spacing();
  const Padding2D padding =
      is_plain ? Padding2D::same() : Padding2D{between(0, 3), between(0, 3), between(0, 3), between(0, 3)};
  const Activation clamp = between(0, 1) == 0 ? Activation::clamp(-40, 60) : Activation();
  const std::int32_t groups = between(0, 3) == 0 ? 2 : 1,
                     depth = between(0, 1) == 0 ? 4 * between(1, 20) : between(1, 9);
  const TensorInfo image =
      int8({between(1, 2), between(1, 6), between(1, is_wide ? 60 : 6), groups * depth}, between(-128, 127));
  if (between(0, 1) == 0) {
    return make_plan(op::DepthwiseConvolution{stride, padding, dilation, clamp}, image,
                     int8({1, window.height, window.width, groups * depth}, 0), groups * depth, plan);
  }
  const std::int32_t outputs = groups * (between(0, 1) == 0 ? depth : between(1, between(0, 9) > 0 ? 40 : 150));
  return make_plan(op::Convolution{stride, padding, dilation, clamp}, image,
                   int8({outputs, window.height, window.width, depth}, 0), outputs, plan);
}

}  // namespace

int main() {
  for (std::int8_t& value : weights) value = static_cast<std::int8_t>(between(-128, 127));
  for (std::int8_t& value : input) value = static_cast<std::int8_t>(between(-128, 127));
  int layers_in_place = 0;
  for (int layers = 0; layers < 400;) {
    board::trap_unaligned_accesses(false);
    ConvolutionPlan plan;
    if (!draw(plan) || !micro::detail::has_unpacked_kernel(plan)) continue;
    board::trap_unaligned_accesses(true);
    ++layers;
    const std::int32_t largest_exponent = between(0, 1) * 3;
    for (std::int32_t c = 0; c < plan.output_channels(); ++c) {
      bias[c] = between(-9999, 9999);
      mantissas[c] = (1 << 30) + between(0, 3) * between(0, 1 << 20) * 300;
      exponents[c] = static_cast<std::int8_t>(between(0, 9) > 0 ? between(-11, -7) : between(-31, largest_exponent));
      multipliers[c] = {mantissas[c], exponents[c]};
    }
    const std::int8_t* filters = weights + (between(0, 3) == 0 ? 1 : 0);
    const std::int32_t* offsets = plan.bias_type == DataType::S32 ? bias : nullptr;
    const std::int32_t bytes = plan.batch * plan.y.output * plan.x.output * plan.output_channels();
    reference::convolution(plan, input, filters, {multipliers, offsets}, expected);
    expected[bytes] = input[bytes];

    const bool is_in_place = micro::detail::works_in_place(plan);
    layers_in_place += is_in_place ? 1 : 0;
    for (std::int32_t i = 0; i <= bytes; ++i) static_cast<volatile std::int8_t*>(actual)[i] = input[i];
    micro::detail::run_unpacked(plan, is_in_place ? actual : input, filters, {mantissas, exponents, offsets}, actual);
    if (!std::equal(expected, expected + bytes + 1, actual)) return 1;
  }
  return layers_in_place > 40 ? 0 : 2;
}
