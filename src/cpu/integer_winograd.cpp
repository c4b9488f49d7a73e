// 8-bit 3x3 convolution by Winograd's algorithm, with the same bytes as plain sums give. kernels/integer_winograd.h has
// the arithmetic.
#include <algorithm>
#include <cstdlib>

#include "cpu/convolution.h"
#include "cpu/winograd_tiles.h"

namespace trefoil::cpu {
namespace {

class IntegerWinograd final : public WinogradTiles {
 public:
  IntegerWinograd(const std::string& name, const CpuDevice& device, const simd::IntegerWinogradKernel& kernel,
                  const ConvolutionPlan& plan)
      : WinogradTiles(name, device, kernel.gemm,
                      plan.input.type == DataType::QASYMM8 ? kernel.unsigned_input : kernel.signed_input,
                      divide_up<size_t>(plan.group_outputs, kOctet) * kernel.header_bytes, plan),
        transforms_(kernel) {}

  static constexpr size_t kOctet = 8;

 private:
  using Shorts [[gnu::vector_size(16)]] = std::int16_t;

  // The filter, as a polynomial, at 0, 1, -1, 2, -1/2 and infinity, times 30 over the product of that point's distances
  // to the others. No value is more than 15 times the largest tap, so two passes over bytes stay within 16 bits.
  static void evaluate_filter(const Shorts (&taps)[3], Shorts (&values)[kPatch]) {
    values[0] = 15 * taps[0];
    values[1] = -5 * (taps[0] + taps[1] + taps[2]);
    values[2] = 5 * (taps[0] - taps[1] + taps[2]);
    values[3] = taps[0] + 2 * taps[1] + 4 * taps[2];
    values[4] = 2 * taps[1] - 4 * taps[0] - taps[2];
    values[5] = 15 * taps[2];
  }

  void pack(const Weights& weights, std::byte* packed) const override {
    const auto* filters = reinterpret_cast<const std::int8_t*>(weights.filter);
    const auto flip = static_cast<std::int8_t>(-format_.packing_offset());
    const auto centred = [=](size_t index) { return static_cast<std::int8_t>(filters[index] ^ flip); };
    for (size_t octet = 0; octet * kOctet < outputs_; ++octet) {
      const size_t first = std::min(octet * kOctet, outputs_ - kOctet);
      ChannelSums sums[kOctet];
      for (size_t c = 0; c < kOctet; ++c) {
        std::int32_t plain = 0, absolute = 0;
        for (size_t i = (first + c) * 9 * inputs_, end = i + 9 * inputs_; i < end; ++i) {
          plain += centred(i);
          absolute += std::abs(centred(i));
        }
        sums[c] = {plain, absolute};
      }
      pack_header(weights, first, kOctet, kOctet, transforms_.requantizer, sums,
                  plan_.input.zero_point - format_.packing_offset(), packed + octet * transforms_.header_bytes);
    }
    pack_points<Shorts>(centred, packed, evaluate_filter);
  }

  void transform_output(const Arguments& /*arguments*/, const std::byte* packed, Tile /*tile*/, std::byte* points,
                        std::byte* const* outputs) const override {
    transforms_.output({points, product_stride_, outputs, nullptr, outputs_, packed, nullptr, epilogue_});
  }

  const simd::IntegerWinogradKernel& transforms_;
};

bool accepts(const simd::IntegerWinogradKernel& kernel, const ConvolutionPlan& plan) {
  // Four times a sum must fit 32 bits.
  constexpr std::int32_t kMostInputs = ((1 << 29) - 1) / (9 * 128 * 128);
  // The packed weights are eight times the size. A wider layer would take many megabytes, and wait for them.
  constexpr std::int64_t kMostFiltersUnasked = std::int64_t{256} * 256;
  const bool is_asked_for = plan.method == op::Convolution::Method::Winograd;
  if (!is_asked_for && std::int64_t{plan.group_inputs} * plan.group_outputs > kMostFiltersUnasked) return false;
  const WeightFormat& format = weight_format(plan);
  if (format.sums != WeightFormat::Sums::Int32 || plan.keeps_sums || plan.is_deep()) return false;
  const bool is_symmetric = !format.has_zero_point || plan.weight_quantization.zero_point() == format.packing_offset();
  return is_symmetric && WinogradTiles::suits(kernel.gemm, plan) && plan.group_inputs <= kMostInputs &&
         static_cast<size_t>(plan.group_inputs) >= kernel.least_inputs &&
         static_cast<size_t>(plan.group_outputs) >= IntegerWinograd::kOctet;
}

double cost_of(const CpuDevice& device, const simd::IntegerWinogradKernel& kernel, const ConvolutionPlan& plan) {
  // For as many channels as a vector has int16 lanes.
  constexpr double kInputTransformCycles = 130, kOutputTransformCycles = 400;
  const auto lanes = static_cast<double>(kernel.least_inputs);
  return WinogradTiles::cycles(device, kernel.gemm, plan, kInputTransformCycles / lanes,
                               kOutputTransformCycles / lanes);
}

}  // namespace

void add_integer_winograd_candidates(KernelTable<ConvolutionPlan>& table, const CpuDevice& device) {
  for (const simd::IntegerWinogradKernel* kernel : device.processor().integer_winograd()) {
    table.push_back({kernel->gemm.name, [kernel](const ConvolutionPlan& plan) { return accepts(*kernel, plan); },
                     [kernel, &device](const ConvolutionPlan& plan) {
                       return winograd_bias(plan) * cost_of(device, *kernel, plan);
                     },
                     [kernel, &device](const ConvolutionPlan& plan, const std::string& name) {
                       return new_kernel<IntegerWinograd>(name, device, *kernel, plan);
                     },
                     kernel->gemm.name});
  }
}

}  // namespace trefoil::cpu
