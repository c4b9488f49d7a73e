// Setting up a GEMM takes some hundreds of cycles, and multiplying two 3x3 matrices takes about ten. So these are
// multiplied directly, four columns at a time, and threads share the pairs.
#include "cpu/small_matmul.h"

#include "core/four_floats.h"
#include "cpu/spans.h"

namespace trefoil::cpu {
namespace {

constexpr std::int32_t kMostSmallDepth = 32;

bool has_small_matrices(const MatMulPlan& plan) {
  const ConvolutionPlan& product = plan.product;
  return product.input.type == DataType::F32 && product.weight_type == DataType::F32 && !product.constant_weights &&
         product.group_inputs <= kMostSmallDepth;
}

double small_matmul_cycles(const MatMulPlan& plan) {
  const double depth = plan.product.group_inputs;
  return divide_up(plan.product.group_outputs, 4) * (3 * depth + plan.product.x.output * (depth + 4));
}

class SmallMatMul final : public Kernel {
 public:
  SmallMatMul(const std::string& name, const CpuDevice& device, const MatMulPlan& plan)
      : Kernel(name), device_(device), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const size_t results = size_t{1} * plan_.product.x.output * plan_.product.group_outputs;
    const Loop::Offsets& strides = plan_.batches.inner().strides;
    const auto multiply_range = [&](size_t first, size_t last, size_t /*worker*/) {
      float* output = arguments.output(0).as<float>() + first * results;
      const auto multiply_span = [&](const Loop::Offsets& at, std::ptrdiff_t pairs) {
        const float *a = arguments.input(0).as<float>() + at[0], *b = arguments.input(1).as<float>() + at[1];
        for (std::ptrdiff_t i = 0; i < pairs; ++i, output += results)
          multiply(a + i * strides[0], b + i * strides[1], output);
      };
      for_each_span(plan_.batches, static_cast<std::int32_t>(first), static_cast<std::int32_t>(last), multiply_span);
    };
    device_.for_ranges(plan_.batches.count(), small_matmul_cycles(plan_), multiply_range);
    return {};
  }

 private:
  void multiply(const float* a, const float* b, float* output) const {
    const ConvolutionPlan& product = plan_.product;
    const size_t rows = product.x.output, depth = product.group_inputs, columns = product.group_outputs;
    const size_t row_step = plan_.transpose_a ? 1 : depth, depth_step = plan_.transpose_a ? rows : 1;
    for (size_t first = 0; first < columns; first += 4) {
      const size_t count = std::min<size_t>(columns - first, 4);
      const auto column = [&](size_t lane) {
        return b + (first + std::min(lane, count - 1)) * product.weight_strides.output;
      };
      const float* const lanes[] = {column(0), column(1), column(2), column(3)};
      FourFloats lines[kMostSmallDepth];
      for (size_t i = 0, at = 0; i < depth; ++i, at += product.weight_strides.input) {
        lines[i] = FourFloats{lanes[0][at], lanes[1][at], lanes[2][at], lanes[3][at]};
      }
      for (size_t row = 0; row < rows; ++row) {
        FourFloats sums = {};
        for (size_t i = 0; i < depth; ++i) sums += a[row * row_step + i * depth_step] * lines[i];
        float* to = output + row * columns + first;
        for (size_t lane = 0; lane < 4; ++lane) {
          if (lane < count) to[lane] = sums[lane];
        }
      }
    }
  }

  const CpuDevice& device_;
  MatMulPlan plan_;
};

}  // namespace

Candidate<MatMulPlan> small_matmul_candidate(const CpuDevice& device) {
  return {"f32_small_matmul", has_small_matrices, small_matmul_cycles,
          [&device](const MatMulPlan& plan, const std::string& name) {
            return new_kernel<SmallMatMul>(name, device, plan);
          }};
}

}  // namespace trefoil::cpu
