// Setting up a GEMM takes some hundreds of cycles, and multiplying two 3x3 matrices takes about ten. So these are
// multiplied directly, four columns at a time, and threads share the pairs. Floats hold the sums of so few products of
// bytes exactly, so int8 takes the same way.
#include "cpu/small_matmul.h"

#include "core/four_floats.h"
#include "cpu/spans.h"

namespace trefoil::cpu {
namespace {

constexpr std::int32_t kMostSmallDepth = 32, kMostSmallResults = 1024;

double small_matmul_cycles(const MatMulPlan& plan) {
  const double depth = plan.product.group_inputs, rows = plan.product.x.output;
  const double conversions = is_float(plan.product.input.type) ? 1 : 2;
  return conversions * divide_up(plan.product.group_outputs, 4) * (3 * depth + rows * (depth + 4));
}

template <class T>
class SmallMatMul final : public Kernel {
 public:
  SmallMatMul(const std::string& name, const CpuDevice& device, const MatMulPlan& plan)
      : Kernel(name), device_(device), plan_(plan), results_(plan.product.x.output * plan.product.group_outputs) {
    requantization_.stage = plan.product.stage;
    if (kIsInteger) requantization_.factor = plan.product.multiplier(0);
  }

  Status run(const Arguments& arguments) const override {
    const auto multiply_range = [&](size_t first, size_t last, size_t /*worker*/) {
      T* output = arguments.output(0).as<T>() + first * results_;
      if constexpr (kIsInteger) {
        std::int32_t sums[kMostSmallResults];
        const auto* wide = reinterpret_cast<const std::byte*>(sums);
        const simd::TypeKernels& kernels = *device_.type_kernels(plan_.product.input.type);
        for (size_t pairs = 0; first < last; first += pairs, output += pairs * results_) {
          pairs = std::min(last - first, kMostSmallResults / results_);
          multiply_pairs(arguments, first, first + pairs, sums);
          kernels.rescale_sums(requantization_, &wide, reinterpret_cast<std::byte*>(output), pairs * results_);
        }
      } else {
        multiply_pairs(arguments, first, last, output);
      }
    };
    device_.for_ranges(plan_.batches.count(), small_matmul_cycles(plan_), multiply_range);
    return {};
  }

 private:
  static constexpr bool kIsInteger = std::is_integral_v<T>;
  using Sum = std::conditional_t<kIsInteger, std::int32_t, float>;

  void multiply_pairs(const Arguments& arguments, size_t first, size_t last, Sum* sums) const {
    const Loop::Offsets& strides = plan_.batches.inner().strides;
    const auto multiply_span = [&](const Loop::Offsets& at, std::ptrdiff_t pairs) {
      const T *a = arguments.input(0).as<T>() + at[0], *b = arguments.input(1).as<T>() + at[1];
      for (std::ptrdiff_t i = 0; i < pairs; ++i, sums += results_)
        multiply(a + i * strides[0], b + i * strides[1], sums);
    };
    for_each_span(plan_.batches, static_cast<std::int32_t>(first), static_cast<std::int32_t>(last), multiply_span);
  }

  void multiply(const T* a, const T* b, Sum* output) const {
    const ConvolutionPlan& product = plan_.product;
    const size_t rows = product.x.output, depth = product.group_inputs, columns = product.group_outputs;
    const size_t row_step = plan_.transpose_a ? 1 : depth, depth_step = plan_.transpose_a ? rows : 1;
    const auto real = [](T x, std::int32_t zero_point) { return static_cast<float>(kIsInteger ? x - zero_point : x); };
    const std::int32_t a_zero = product.input.zero_point, b_zero = product.weight_quantization.zero_point();
    for (size_t first = 0; first < columns; first += 4) {
      const size_t count = std::min<size_t>(columns - first, 4);
      const auto column = [&](size_t lane) {
        return b + (first + std::min(lane, count - 1)) * product.weight_strides.output;
      };
      const T* const lanes[] = {column(0), column(1), column(2), column(3)};
      FourFloats lines[kMostSmallDepth];
      for (size_t i = 0, at = 0; i < depth; ++i, at += product.weight_strides.input) {
        const auto of = [&](size_t lane) { return real(lanes[lane][at], b_zero); };
        lines[i] = FourFloats{of(0), of(1), of(2), of(3)};
      }
      for (size_t row = 0; row < rows; ++row) {
        FourFloats sums = {};
        for (size_t i = 0; i < depth; ++i) sums += real(a[row * row_step + i * depth_step], a_zero) * lines[i];
        Sum* to = output + row * columns + first;
        for (size_t lane = 0; lane < 4; ++lane) {
          if (lane < count) to[lane] = static_cast<Sum>(sums[lane]);
        }
      }
    }
  }

  const CpuDevice& device_;
  MatMulPlan plan_;
  size_t results_;  ///< of one pair
  simd::ElementParameters requantization_{};
};

}  // namespace

Candidate<MatMulPlan> small_matmul_candidate(const CpuDevice& device) {
  const auto accepts = [&device](const MatMulPlan& plan) {
    const ConvolutionPlan& product = plan.product;
    const DataType type = product.input.type;
    const bool has_type =
        type == DataType::F32 || (type == DataType::QASYMM8_SIGNED && device.type_kernels(type) != nullptr);
    return has_type && product.weight_type == type && !product.constant_weights &&
           product.group_inputs <= kMostSmallDepth && product.x.output * product.group_outputs <= kMostSmallResults;
  };
  return {"small_matmul", accepts, small_matmul_cycles, [&device](const MatMulPlan& plan, const std::string& name) {
            return is_float(plan.product.input.type) ? new_kernel<SmallMatMul<float>>(name, device, plan)
                                                     : new_kernel<SmallMatMul<std::int8_t>>(name, device, plan);
          }};
}

}  // namespace trefoil::cpu
