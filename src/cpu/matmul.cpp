#include "backend/reference_candidates.h"
#include "cpu/convolution.h"
#include "cpu/cpu.h"
#include "cpu/small_matmul.h"
#include "cpu/spans.h"
#include "ops/weight_formats.h"

namespace trefoil::cpu {
namespace {

/// What a GEMM takes for each pair of matrices, however small. Packing integers includes their requantisation.
double cycles_to_start(const MatMulPlan& plan) { return is_float(plan.product.input.type) ? 350 : 900; }

/// A dense layer for each pair of matrices.
class MatMulKernel final : public Kernel {
 public:
  MatMulKernel(const std::string& name, const MatMulPlan& plan, KernelPointer product)
      : Kernel(name),
        plan_(plan),
        product_(std::move(product)),
        format_(weight_format(plan.product)),
        size_(element_size(format_.input)),
        rows_(plan.product.x.output),
        depth_(plan.product.group_inputs),
        b_elements_(depth_ * plan.product.group_outputs),
        b_count_(plan.product.constant_weights ? plan.batches.offsets(plan.batches.count() - 1)[1] / b_elements_ + 1
                                               : 0),
        packed_bytes_(round_up(product_->workspace().persistent, kAlignment)) {
    layout_.add(product_->workspace().temporary);
    transposed_ = layout_.add(plan.transpose_a ? rows_ * depth_ * size_ : 0);
  }

  WorkspaceSize workspace() const override {
    return {layout_.size(), aligned_size(std::uint64_t{b_count_} * packed_bytes_)};
  }
  bool packs(size_t input) const override { return product_->packs(input); }

  Status prepare(const Arguments& arguments) const override {
    for (size_t b = 0; b < b_count_; ++b) TREFOIL_TRY(product_->prepare(for_pair(arguments, {}, b * b_elements_, {})));
    return {};
  }

  Status run(const Arguments& arguments) const override {
    for (std::int32_t batch = 0; batch < plan_.batches.count(); ++batch) {
      const Loop::Offsets at = plan_.batches.offsets(batch);
      Address a = arguments.input(0) + at[0] * size_;
      if (plan_.transpose_a) a = transpose(a, arguments.temporary + transposed_);
      const Address output =
          arguments.output(0) + batch * rows_ * plan_.product.group_outputs * element_size(format_.output);
      TREFOIL_TRY(product_->run(for_pair(arguments, a, at[1], output)));
    }
    return {};
  }

 private:
  /// `b_offset` counts elements.
  DirectArguments for_pair(const Arguments& outer, Address a, size_t b_offset, Address output) const {
    const Address weights = outer.input(1);
    const size_t offset = weights.base != nullptr ? format_.bytes(b_offset) : 0;
    DirectArguments arguments({a, weights + offset}, output);
    arguments.temporary = outer.temporary;
    arguments.persistent = outer.persistent + b_offset / b_elements_ * packed_bytes_;
    return arguments;
  }

  Address transpose(Address from, Address to) const {
    for (size_t row = 0; row < rows_; ++row) {
      copy_elements(size_, from.as() + row * size_, static_cast<std::ptrdiff_t>(rows_), to.as() + row * depth_ * size_,
                    1, depth_);
    }
    return to;
  }

  MatMulPlan plan_;
  KernelPointer product_;
  const WeightFormat& format_;
  size_t size_;  ///< of an element of a
  size_t rows_;
  size_t depth_;
  size_t b_elements_;
  size_t b_count_;  ///< of matrices that are packed once
  size_t packed_bytes_;
  WorkspaceLayout layout_;
  size_t transposed_;
};

/// A few rows of floats times a matrix that changes from run to run.
class UnpackedMatMul final : public Kernel {
 public:
  UnpackedMatMul(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels,
                 const MatMulPlan& plan)
      : Kernel(name), device_(device), kernels_(kernels), plan_(plan) {}

  static bool accepts(const simd::TypeKernels& kernels, const MatMulPlan& plan) {
    constexpr std::int32_t kMostRows = 3 * simd::kUnpackedRows;
    const ConvolutionPlan& product = plan.product;
    return product.input.type == DataType::F32 && product.weight_type == DataType::F32 && !product.constant_weights &&
           !product.is_fused() && !plan.transpose_a && product.x.output <= kMostRows &&
           product.weight_strides.output == 1 && product.weight_strides.input == product.group_outputs &&
           static_cast<size_t>(product.group_outputs) >= kernels.lanes;
  }

  Status run(const Arguments& arguments) const override {
    const ConvolutionPlan& product = plan_.product;
    const size_t rows = product.x.output, depth = product.group_inputs, columns = product.group_outputs;
    // A single row reads its strip line by line, so its strips are as wide as the threads allow. The last strip takes
    // what is left over.
    const size_t shares = divide_up<size_t>(device_.workers(), plan_.batches.count());
    const size_t strip_columns = rows == 1 ? std::clamp<size_t>(columns / shares / 16 * 16, 64, 1024) : 64;
    const size_t strips = std::max<size_t>(columns / strip_columns, 1);
    const double cycles = 0.2 * static_cast<double>(strip_columns * depth * divide_up(rows, simd::kUnpackedRows));
    device_.for_ranges(plan_.batches.count() * strips, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      for (size_t item = first; item < last; ++item) {
        const size_t batch = item / strips, strip = item % strips;
        const Loop::Offsets at = plan_.batches.offsets(static_cast<std::int32_t>(batch));
        for (size_t row = 0; row < rows; row += simd::kUnpackedRows) {
          kernels_.unpacked_product(
              {arguments.input(0).as<float>() + at[0] + row * depth, arguments.input(1).as<float>() + at[1],
               arguments.output(0).as<float>() + (batch * rows + row) * columns,
               std::min(simd::kUnpackedRows, rows - row), depth, columns, strip * strip_columns,
               strip + 1 < strips ? (strip + 1) * strip_columns : columns, product.stage.lower, product.stage.upper});
        }
      }
    });
    return {};
  }

 private:
  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  MatMulPlan plan_;
};

}  // namespace

template <>
KernelTable<MatMulPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<MatMulPlan> table{reference_candidate<MatMulPlan>()};
  for (const simd::GemmKernel* kernel : cpu.processor().gemm()) {
    if (kernel->type == DataType::S32) continue;
    const Gemm gemm{cpu, *kernel};
    table.push_back({kernel->name, [gemm](const MatMulPlan& plan) { return gemm.accepts(plan.product); },
                     [gemm](const MatMulPlan& plan) { return cycles_to_start(plan) + gemm.cost(plan.product); },
                     [gemm](const MatMulPlan& plan, const std::string& name) -> Result<KernelPointer> {
                       TREFOIL_LET(product, without_overflow(plan.product, gemm.make(plan.product, name)));
                       if (plan.batches.count() == 1 && !plan.transpose_a) return std::move(product);
                       return new_kernel<MatMulKernel>(name, plan, std::move(product));
                     },
                     gemm.packing()});
  }
  if (const simd::TypeKernels* kernels = cpu.type_kernels(DataType::F32)) {
    table.push_back({join({kernels->name, "_f32_unpacked_product"}),
                     [kernels](const MatMulPlan& plan) { return UnpackedMatMul::accepts(*kernels, plan); },
                     no_cost<MatMulPlan>,
                     [kernels, &cpu](const MatMulPlan& plan, const std::string& name) {
                       return new_kernel<UnpackedMatMul>(name, cpu, *kernels, plan);
                     }});
  }
  table.push_back(small_matmul_candidate(cpu));
  return table;
}

}  // namespace trefoil::cpu
