#include "reference/softmax.h"

#include <algorithm>
#include <cstring>

#include "backend/reference_candidates.h"
#include "backend/tables.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/fused_floats.h"

namespace trefoil::cpu {
namespace {

// For bytes the table is reversed, so that a row's levels index it from where its largest one meets the last entry.
std::vector<std::int32_t> table_for(const SoftmaxPlan& plan) {
  std::vector<std::int32_t> table = make_table(plan);
  if (element_size(plan.input.type) == 1) std::reverse(table.begin(), table.begin() + UINT8_MAX + 1);
  return table;
}

class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels,
                const SoftmaxPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        table_(table_for(plan)),
        exponentials_(layout_, device, (std::uint64_t{simd::kWideSlack} + plan.length) * sizeof(float)) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    const size_t row_bytes = plan_.length * element_size(plan_.input.type);
    device_.for_ranges(plan_.rows, 100 + 2.0 * plan_.length, [&](size_t first, size_t last, size_t worker) {
      if (has_few_bytes()) {
        // Rows of one element all have the same result.
        const size_t end = plan_.length == 1 ? first + 1 : last;
        run_bytes(arguments, first, end);
        auto* output = arguments.output(0).as<std::uint8_t>();
        if (end < last) std::memset(output + end, output[first], last - end);
        return;
      }
      std::byte* exponentials = exponentials_.of(arguments, worker);
      simd::ElementParameters parameters{};
      parameters.stage = plan_.stage;
      for (size_t row = first; row < last; ++row) {
        const simd::ExponentialSum sum = kernels_.exponentials(arguments.input(0).as() + row * row_bytes, plan_.length,
                                                               plan_.beta, table_.data(), exponentials);
        if (is_float(plan_.input.type)) {
          parameters.scale = 1 / sum.real;
        } else {
          parameters.factor = reference::typed::softmax_row_factor(plan_, sum.fixed);
        }
        kernels_.normalize(parameters, &exponentials, arguments.output(0).as() + row * row_bytes, plan_.length);
      }
    });
    return {};
  }

 private:
  /// Shorter rows would spend their time on the way into and out of vectors.
  static constexpr std::int32_t kFewBytes = 24;

  /// Any sensible output scale gives every row a factor that shifts right, and is not too small to represent.
  bool has_few_bytes() const {
    const std::int32_t exponent = plan_.factor.exponent;
    return plan_.length < kFewBytes && element_size(plan_.input.type) == 1 && exponent < 0 && exponent > -27;
  }

  // The reference's arithmetic, without the branches that random scores would mispredict.
  void run_bytes(const Arguments& arguments, size_t first, size_t last) const {
    const size_t length = plan_.length;
    const OutputStage stage = plan_.stage;
    const std::int32_t* table = table_.data();
    const std::uint8_t flip = plan_.input.type == DataType::QASYMM8 ? 0 : 128;
    const std::uint8_t* input = arguments.input(0).as<std::uint8_t>() + first * length;
    std::uint8_t* output = arguments.output(0).as<std::uint8_t>() + first * length;
    // A row's output waits for its division, so a batch of rows takes each step together.
    constexpr size_t kBatch = 16;
    for (size_t row = first; row < last; row += kBatch) {
      const size_t rows = std::min(kBatch, last - row);
      std::uint32_t exponentials[kBatch * kFewBytes];
      Multiplier factors[kBatch];
      std::uint32_t* next = exponentials;
      for (size_t r = 0; r < rows; ++r, input += length) {
        int largest = 0;
        for (size_t i = 0; i < length; ++i) largest = std::max(largest, input[i] ^ flip);
        std::uint64_t sum = 0;
        const std::int32_t* by_level = table + (UINT8_MAX - largest);
        for (size_t i = 0; i < length; ++i) sum += * next++ = by_level[input[i] ^ flip];
        factors[r] = reference::typed::softmax_row_factor(plan_, sum, 33 - __builtin_clzll(sum));
      }
      next = exponentials;
      for (size_t r = 0; r < rows; ++r) {
        // For values that are not negative, R's two roundings are one addition and one shift.
        const int shift = 31 - factors[r].exponent;
        const std::uint64_t mantissa = static_cast<std::uint32_t>(factors[r].mantissa);
        const std::uint64_t rounder = (std::uint64_t{1} << 30) + (std::uint64_t{1} << (shift - 1));
        for (size_t i = 0; i < length; ++i, ++next)
          *next = static_cast<std::uint32_t>((*next * mantissa + rounder) >> shift);
      }
      for (size_t i = 0; i < rows * length; ++i) {
        *output++ = static_cast<std::uint8_t>(
            std::min(static_cast<std::int32_t>(exponentials[i]) + stage.zero_point, stage.max));
      }
    }
  }

  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  SoftmaxPlan plan_;
  std::vector<std::int32_t> table_;
  WorkspaceLayout layout_;
  Scratch exponentials_;
};

// Each step of a short row waits for the one before, so a batch of rows takes each step together.
class ShortRowsKernel final : public Kernel {
 public:
  ShortRowsKernel(const std::string& name, const CpuDevice& device, const simd::ShortSoftmaxKernel& kernel,
                  const SoftmaxPlan& plan)
      : Kernel(name), device_(device), kernel_(kernel), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const size_t length = plan_.length;
    device_.for_ranges(plan_.rows, 10 + 2.0 * plan_.length, [&](size_t first, size_t last, size_t /*worker*/) {
      alignas(kAlignment) float spare[kBatch + simd::kWideSlack];
      for (size_t row = first; row < last; row += kBatch / length) {
        const size_t rows = std::min(kBatch / length, last - row);
        kernel_.run(arguments.input(0).as<float>() + row * length, arguments.output(0).as<float>() + row * length, rows,
                    length, plan_.beta, spare);
      }
    });
    return {};
  }

 private:
  static constexpr size_t kBatch = simd::ShortSoftmaxKernel::kBatch;

  const CpuDevice& device_;
  const simd::ShortSoftmaxKernel& kernel_;
  SoftmaxPlan plan_;
};

// The exponentials are needed only for their sum. The result is the input less its maximum and that sum's logarithm.
class LogSoftmaxKernel final : public Kernel {
 public:
  [[gnu::cold]] LogSoftmaxKernel(const CpuDevice& device, const simd::TypeKernels& kernels, const Shape& shape)
      : Kernel(join({kernels.name, "_f32_log_softmax"})),
        device_(device),
        kernels_(kernels),
        rows_(product(shape, 0, shape.rank() - 1)),
        length_(shape[shape.rank() - 1]),
        exponentials_(layout_, device, (std::uint64_t{simd::kWideSlack} + length_) * sizeof(float)) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    device_.for_ranges(rows_, 100 + 2.0 * length_, [&](size_t first, size_t last, size_t worker) {
      std::byte* exponentials = exponentials_.of(arguments, worker);
      const float* input = arguments.input(0).as<float>();
      float* output = arguments.output(0).as<float>();
      // A few rows take each step together, so that none waits for its logarithm.
      constexpr size_t kMostRows = 8, kCachedElements = 2048;
      const size_t together = std::clamp<size_t>(kCachedElements / length_, 1, kMostRows);
      for (size_t row = first; row < last; row += together) {
        const size_t rows = std::min(together, last - row);
        float offsets[kMostRows], scales[kMostRows], shifts[kMostRows];
        for (size_t i = 0; i < rows; ++i) {
          const auto* from = reinterpret_cast<const std::byte*>(input + (row + i) * length_);
          const simd::ExponentialSum sum = kernels_.exponentials(from, length_, 1, nullptr, exponentials);
          offsets[i] = -sum.largest;
          scales[i] = 1;
          shifts[i] = sum.real;
        }
        for (size_t i = 0; i < rows; ++i) shifts[i] = -std::log(shifts[i]);
        kernels_.affine_rows({input + row * length_, output + row * length_, rows, length_, offsets, scales, shifts,
                              /*is_by_row=*/true, Activation{}.lower, Activation{}.upper});
      }
    });
    return {};
  }

 private:
  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  size_t rows_;
  size_t length_;
  WorkspaceLayout layout_;
  Scratch exponentials_;
};

// The vector kernels store 16 bits without a zero point, which only ops::WideSoftmax has.
bool suits_vector_softmax(const SoftmaxPlan& plan) {
  return plan.input.type != DataType::QSYMM16 || plan.stage.zero_point == 0;
}

}  // namespace

[[gnu::cold]] Result<KernelPointer> make_fused(const LogSoftmax& /*op*/, const Device& device, ops::Inputs inputs) {
  const CpuDevice& cpu = CpuDevice::of(device);
  return new_kernel<LogSoftmaxKernel>(cpu, *cpu.type_kernels(DataType::F32), inputs[0]->shape());
}

template <>
KernelTable<SoftmaxPlan> kernel_table(Device& device) {
  KernelTable<SoftmaxPlan> table{reference_candidate<SoftmaxPlan>()};
  const CpuDevice& cpu = CpuDevice::of(device);
  for (const simd::ShortSoftmaxKernel* kernel : cpu.processor().short_softmax()) {
    table.push_back({join({kernel->name, "_f32_short_softmax"}),
                     [kernel](const SoftmaxPlan& plan) {
                       return plan.input.type == kernel->type &&
                              static_cast<size_t>(plan.length) <= kernel->longest_row;
                     },
                     no_cost<SoftmaxPlan>,
                     [kernel, &cpu](const SoftmaxPlan& plan, const std::string& name) {
                       return new_kernel<ShortRowsKernel>(name, cpu, *kernel, plan);
                     }});
  }
  add_candidate_per_type<SoftmaxKernel>(table, cpu, "softmax", suits_vector_softmax);
  return table;
}

}  // namespace trefoil::cpu
