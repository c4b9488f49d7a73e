#include "cpu/weighted_kernel.h"

#include <cmath>
#include <cstring>

namespace trefoil::cpu {
namespace {

Weights weights_of(const ConvolutionPlan& plan, bool is_dynamic, const Arguments& arguments) {
  return {arguments.input(1).as(), arguments.input(2).as(),
          plan.has_slopes ? arguments.input(plan.slopes_input).as() : nullptr,
          is_dynamic ? arguments.input(ops::FusedLayer::kScalesInput).as() : nullptr};
}

simd::Epilogue epilogue_of(const ConvolutionPlan& plan) {
  const bool is_unbounded = plan.stage.lower == Activation{}.lower && plan.stage.upper == Activation{}.upper;
  return {plan.stage, plan.input.type == DataType::QASYMM8_SIGNED, plan.has_slopes, !is_unbounded};
}

std::int64_t integer_bias(const ConvolutionPlan& plan, const std::byte* bias, size_t channel) {
  if (plan.bias_type == DataType::S64) return reinterpret_cast<const std::int64_t*>(bias)[channel];
  return plan.bias_type == DataType::S32 ? reinterpret_cast<const std::int32_t*>(bias)[channel] : 0;
}

// A sum is at its extremes when the positive weights meet one end of the input's range, and the negative ones the
// other.
bool fits_16_bits(const Encoding& input, std::int64_t bias, std::int64_t plain, std::int64_t absolute,
                  Multiplier factor) {
  const IntegerRange range = stored_range(input.type);
  const std::int64_t twice_middle = 2 * bias + plain * (range.min + range.max - 2 * input.zero_point);
  const std::int64_t largest = (std::abs(twice_middle) + absolute * (range.max - range.min)) / 2;
  return largest <= INT32_MAX && rescale(static_cast<std::int32_t>(largest), factor) < INT16_MAX;
}

simd::Rounding cheapest_rounding(const ConvolutionPlan& plan) {
  const IntegerRange range = stored_range(plan.input.type);
  if (plan.stage.min != range.min || plan.stage.max != range.max) return simd::Rounding::Signed;
  if (plan.stage.zero_point == range.min) return simd::Rounding::Rectified;
  return plan.input.type == DataType::QASYMM8_SIGNED ? simd::Rounding::Unclamped : simd::Rounding::Signed;
}

void pack_dynamic_header(const ConvolutionPlan& plan, const Weights& weights, size_t first, size_t count, size_t width,
                         const ChannelSums* sums, std::byte* header) {
  for (size_t c = 0; c < count; ++c)
    reinterpret_cast<std::int32_t*>(header)[c] = static_cast<std::int32_t>(sums[c].plain);
  auto* floats = reinterpret_cast<float*>(header) + width;
  const size_t offset = first * sizeof(float), bytes = count * sizeof(float);
  std::memcpy(floats, weights.scales + offset, bytes);
  if (plan.bias_type != DataType::Unknown) std::memcpy(floats + width, weights.bias + offset, bytes);
  if (plan.has_slopes) std::memcpy(floats + 2 * width, weights.slopes + offset, bytes);
}

}  // namespace

WeightedKernel::WeightedKernel(const std::string& name, const CpuDevice& device, const ConvolutionPlan& plan)
    : Kernel(name),
      device_(device),
      plan_(plan),
      format_(weight_format(plan)),
      size_(element_size(plan.keeps_sums ? DataType::S32 : format_.output)),
      epilogue_(epilogue_of(plan)) {}

WorkspaceSize WeightedKernel::workspace() const {
  if (plan_.constant_weights) return {layout_.size(), packed_bytes_};
  return {aligned_size(std::uint64_t{layout_.size()} + packed_bytes_), 0};
}

bool WeightedKernel::packs(size_t input) const {
  return plan_.constant_weights && (input == 1 || input == 2 || (plan_.has_slopes && input == plan_.slopes_input));
}

Status WeightedKernel::prepare(const Arguments& arguments) const {
  if (plan_.constant_weights) pack(weights_of(plan_, is_dynamic_, arguments), arguments.persistent.as());
  return {};
}

Status WeightedKernel::run(const Arguments& arguments) const {
  std::byte* packed = (plan_.constant_weights ? arguments.persistent : arguments.temporary + layout_.size()).as();
  if (!plan_.constant_weights) pack(weights_of(plan_, is_dynamic_, arguments), packed);
  compute(arguments, packed);
  return {};
}

size_t WeightedKernel::header_bytes(size_t width, const simd::RequantizerFormat& format) const {
  if (format_.sums == WeightFormat::Sums::Float) return 2 * width * size_;
  if (format_.sums == WeightFormat::Sums::Int64) return width / 8 * sizeof(simd::WideOctet);
  return (width + format.channels) * sizeof(std::int32_t) + width / format.channels * format.bytes;
}

void WeightedKernel::pack_header(const Weights& weights, size_t first, size_t count, size_t width,
                                 const simd::RequantizerFormat& format, const ChannelSums* sums,
                                 std::int32_t input_zero_point, std::byte* header) const {
  std::memset(header, 0, header_bytes(width, format));
  const auto factor_of = [&](size_t c) { return plan_.multiplier(static_cast<std::int32_t>(first + c)); };
  if (format_.sums == WeightFormat::Sums::Float) {
    if (plan_.bias_type != DataType::Unknown) std::memcpy(header, weights.bias + first * size_, count * size_);
    if (plan_.has_slopes) std::memcpy(header + width * size_, weights.slopes + first * size_, count * size_);
    return;
  }
  if (format_.sums == WeightFormat::Sums::Int64) {
    auto* octets = reinterpret_cast<simd::WideOctet*>(header);
    // Channels that only fill up the panel should not take the slow path.
    for (size_t i = 0; i < width / 8; ++i) octets[i].suits_doubles = true;
    for (size_t c = 0; c < count; ++c) {
      simd::pack_wide_channel(integer_bias(plan_, weights.bias, first + c), factor_of(c), plan_.wide_sums(), c % 8,
                              octets[c / 8]);
    }
    return;
  }

  if (is_dynamic_) return pack_dynamic_header(plan_, weights, first, count, width, sums, header);

  // Zero is a factor below 1/2 like any other, once it has a shift.
  constexpr Multiplier kZero{0, -1};
  Multiplier factors[kMostHeaderChannels];
  std::fill_n(factors, width, kZero);
  bool is_plain = true;
  // Weights that change are packed on every run, and have one scale.
  const bool has_one_scale = plan_.weight_quantization.channel_scales().empty();
  for (size_t c = 0; c < count; ++c) {
    const std::int64_t bias = integer_bias(plan_, weights.bias, first + c);
    reinterpret_cast<std::uint32_t*>(header)[c] = static_cast<std::uint32_t>(bias - input_zero_point * sums[c].plain);
    const Multiplier factor = has_one_scale && c > 0 ? factors[0] : factor_of(c);
    if (factor.mantissa != 0) factors[c] = factor;
    is_plain =
        is_plain && factors[c].exponent < 0 &&
        (!format.needs_bounded_results || fits_16_bits(plan_.input, bias, sums[c].plain, sums[c].absolute, factors[c]));
  }
  if (plan_.keeps_sums) return;
  std::byte* next = header + width * sizeof(std::int32_t);
  for (size_t c = 0; c < width; c += format.channels, next += format.bytes) format.pack(factors + c, next);

  const simd::Rounding rounding = is_plain ? cheapest_rounding(plan_) : simd::Rounding::General;
  std::memcpy(next, &rounding, sizeof rounding);
}

}  // namespace trefoil::cpu
