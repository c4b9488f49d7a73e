#include "cpu/binary.h"

#include <numeric>

#include "backend/reference_candidates.h"
#include "cpu/broadcast.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

using simd::Function;

// In the order of Function.
constexpr const char* kBinaryNames[] = {"add", "add_leaky", "add_prelu", "subtract", "multiply", "prelu"};

Function function_of(const BinaryPlan& plan) {
  if (plan.negatives == BinaryPlan::Negatives::Leak) return Function::AddLeaky;
  if (plan.negatives == BinaryPlan::Negatives::Slopes) return Function::AddPRelu;
  constexpr Function kByKind[] = {Function::Add, Function::Subtract, Function::Multiply, Function::PRelu};
  return kByKind[static_cast<int>(plan.kind)];
}

simd::ElementParameters parameters_of(const BinaryPlan& plan) {
  return {plan.stage,
          {plan.zero_points[0], plan.zero_points[1], plan.zero_points[2]},
          plan.headroom,
          {plan.input_factors[0], plan.input_factors[1]},
          plan.factor,
          plan.negative_factor,
          0,
          0,
          plan.leak,
          nullptr,
          plan.sum,
          plan.negative_sum,
          /*ties_to_even=*/false};
}

// Micro-kernels take only flat arrays. A broadcast operand is spelled out in a buffer, a chunk of short rows at a
// time, and only once if every chunk would get the same: three channels of PReLU run as fast as three hundred.
class BinaryKernel final : public Kernel {
 public:
  [[gnu::cold]] BinaryKernel(const std::string& name, const CpuDevice& device, const simd::ElementKernel& kernel,
                             const simd::ElementParameters& parameters, const Loop& loop, size_t operands)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        parameters_(parameters),
        loop_(loop),
        size_(element_size(kernel.input)),
        output_size_(element_size(kernel.output)),
        operands_(operands) {
    const std::int32_t row = loop_.inner().extent;
    const auto capacity = static_cast<std::int32_t>(kBufferBytes / size_);
    has_short_rows_ = loop_.rank() > 1 && row <= capacity / 4;
    chunk_ = capacity;
    if (has_short_rows_) {
      const std::int32_t whole_blocks = std::lcm(row, kBlock);
      chunk_ -= capacity % (whole_blocks <= capacity ? whole_blocks : row);
    }
    for (size_t i = 0; i < operands_; ++i) {
      accesses_[i] = access_of(i);
      own_loops_[i] = loop_of_operand(loop_, i);
      // Such an operand is spelled out once for each row, and a short buffer makes that a small part of the work.
      if (accesses_[i] == Access::SameAlongRow) chunk_ = capacity / 4;
    }
    is_one_call_ = loop_.rank() == 1 && row <= kShortTensor &&
                   std::all_of(accesses_, accesses_ + operands_, [](Access each) { return each == Access::Direct; });
    parameters_.second_is_uniform = !has_short_rows_ && loop_.inner().strides[1] == 0;
  }

  Status run(const Arguments& arguments) const override {
    // A recurrent model has thousands of layers that are so small that dividing the work would take longer than it.
    if (is_one_call_) {
      const std::byte* inputs[3] = {};
      for (size_t i = 0; i < operands_; ++i) inputs[i] = arguments.input(i).as();
      kernel_.run(parameters_, inputs, arguments.output(0).as(), loop_.inner().extent);
      return {};
    }
    const std::int32_t count = loop_.count();
    const double cycles = chunk_ * (is_quantized(kernel_.input) ? 1 : 0.25);
    device_.for_ranges(divide_up(count, chunk_), cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      run_range(arguments, static_cast<std::int32_t>(first * chunk_),
                static_cast<std::int32_t>(std::min<size_t>(last * chunk_, count)));
    });
    return {};
  }

 private:
  static constexpr size_t kBufferBytes = 8192;
  static constexpr std::int32_t kBlock = 32;
  static constexpr std::int32_t kShortTensor = 2048;

  enum class Access { Direct, SameEachChunk, SameAlongRow, NewEachChunk };

  size_t size_of(size_t operand) const { return operand == 0 && kernel_.formula == Formula::Select ? 1 : size_; }

  Access access_of(size_t operand) const {
    const bool runs_along_row = loop_.inner().strides[operand] != 0;
    bool is_whole = runs_along_row;
    bool ignores_row = true;
    for (int level = 0; level + 1 < loop_.rank(); ++level) {
      (loop_.axis(level).strides[operand] == 0 ? is_whole : ignores_row) = false;
    }
    if (has_short_rows_ ? is_whole : runs_along_row) return Access::Direct;
    if (ignores_row) return Access::SameEachChunk;
    return has_short_rows_ ? Access::NewEachChunk : Access::SameAlongRow;
  }

  void run_range(const Arguments& arguments, std::int32_t first, std::int32_t last) const {
    alignas(kAlignment) std::byte buffers[3][aligned_size(kBufferBytes + kBroadcastSlack)];
    const std::byte* inputs[3] = {};
    bool needs_buffers = false;
    for (size_t i = 0; i < operands_; ++i) {
      inputs[i] = arguments.input(i).as();
      needs_buffers = needs_buffers || accesses_[i] != Access::Direct;
      if (accesses_[i] == Access::SameEachChunk) {
        spell_out(own_loops_[i], size_of(i), inputs[i], 0, std::min(chunk_, last - first), buffers[i]);
      }
    }
    std::byte* output = arguments.output(0).as();
    const std::int32_t row = loop_.inner().extent;
    const std::int32_t most = needs_buffers ? chunk_ : INT32_MAX;
    while (first < last) {
      // With short rows, an operand is either whole or in a buffer, and so the range is like one long row.
      const std::int32_t start = first;
      const std::int32_t end = has_short_rows_ ? last : first + std::min(last - first, row - first % row);
      const Loop::Offsets at = has_short_rows_ ? Loop::Offsets{first, first, first} : loop_.offsets(first);
      for (std::int32_t count = 0; first < end; first += count) {
        count = std::min(end - first, most);
        const std::byte* operands[3] = {};
        for (size_t i = 0; i < operands_; ++i) {
          const size_t size = size_of(i);
          if (accesses_[i] == Access::NewEachChunk || (accesses_[i] == Access::SameAlongRow && first == start)) {
            spell_out(own_loops_[i], size, inputs[i], first, count, buffers[i]);
          }
          operands[i] = accesses_[i] == Access::Direct ? inputs[i] + (at[i] + (first - start)) * size : buffers[i];
        }
        kernel_.run(parameters_, operands, output + first * output_size_, count);
      }
    }
  }

  const CpuDevice& device_;
  const simd::ElementKernel& kernel_;
  simd::ElementParameters parameters_;
  Loop loop_;
  size_t size_;
  size_t output_size_;
  size_t operands_;
  bool has_short_rows_;
  bool is_one_call_;
  std::int32_t chunk_;
  Access accesses_[3] = {};
  Loop own_loops_[3];
};

}  // namespace

[[gnu::cold]] Result<KernelPointer> make_broadcasting_kernel(const std::string& name, const CpuDevice& device,
                                                             const simd::ElementKernel& kernel,
                                                             const simd::ElementParameters& parameters,
                                                             const Loop& loop, size_t operands) {
  return new_kernel<BinaryKernel>(name, device, kernel, parameters, loop, operands);
}

[[gnu::cold]] KernelTable<BinaryPlan> binary_table(Device& device, Processor::Elements (Processor::*family)() const) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<BinaryPlan> table{reference_candidate<BinaryPlan>()};
  for (const simd::ElementKernel* kernel : (cpu.processor().*family)()) {
    table.push_back(
        {join({kernel->name, "_", short_name(kernel->input), "_", kBinaryNames[static_cast<int>(kernel->function)]}),
         [kernel](const BinaryPlan& plan) {
           return plan.type == kernel->input && function_of(plan) == kernel->function &&
                  (kernel->suits == nullptr || kernel->suits(parameters_of(plan)));
         },
         no_cost<BinaryPlan>,
         [kernel, &cpu](const BinaryPlan& plan, const std::string& name) {
           return make_broadcasting_kernel(name, cpu, *kernel, parameters_of(plan), plan.loop,
                                           kernel->function == Function::AddPRelu ? 3 : 2);
         }});
  }
  return table;
}

template <>
KernelTable<BinaryPlan> kernel_table(Device& device) {
  KernelTable<BinaryPlan> table{reference_candidate<BinaryPlan>()};
  for (const auto family :
       {&Processor::additions, &Processor::subtractions, &Processor::multiplications, &Processor::prelus}) {
    const KernelTable<BinaryPlan> part = binary_table(device, family);
    table.insert(table.end(), part.begin() + 1, part.end());
  }
  return table;
}

}  // namespace trefoil::cpu
