#include <cstring>

#include "backend/reference_candidates.h"
#include "backend/tables.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/lookup.h"
#include "cpu/repeat.h"
#include "cpu/short_rows.h"
#include "cpu/shuffle.h"
#include "cpu/spans.h"
#include "cpu/transpose.h"

namespace trefoil::cpu {
namespace {

using Method = MapPlan::Method;
using simd::Function;

// In the order of Function, from Clamp on.
constexpr const char* kMapNames[] = {"clamp",        "leaky_relu",  "logistic", "tanh",     "hard_swish",
                                     "swish",        "gelu",        "softplus", "elu",      "linear",
                                     "hard_sigmoid", "square",      "sqrt",     "quantize", "dequantize",
                                     "rescale",      "interpolate", "lookup",   "offset"};

bool only_moves(const MapPlan& plan) { return plan.method == Method::Copy || plan.method == Method::Fill; }

bool maps_bytes(const MapPlan& plan) { return plan.method == Method::Lookup && element_size(plan.output.type) == 1; }

// As between uint8 and int8 of one scale, which many models start and end with.
bool is_offset(const std::vector<std::int16_t>& table) {
  for (int i = 0; i < 256; ++i) {
    if (static_cast<std::uint8_t>(table[i] - table[0]) != i) return false;
  }
  return true;
}

Function function_of(const MapPlan& plan) {
  switch (plan.method) {
    case Method::Real:
    case Method::HardSwish:
      return static_cast<Function>(static_cast<int>(Function::Clamp) + static_cast<int>(plan.function));
    case Method::Quantize:
      return Function::Quantize;
    case Method::Dequantize:
      return Function::Dequantize;
    case Method::Interpolate:
      return Function::Interpolate;
    default:
      return Function::Rescale;
  }
}

bool computes(const simd::ElementKernel& kernel, const MapPlan& plan) {
  if (kernel.function == Function::Lookup) return maps_bytes(plan);
  if (kernel.function == Function::Offset) return maps_bytes(plan) && is_offset(make_table(plan));
  if (only_moves(plan) || kernel.input != plan.input.type || kernel.output != plan.output.type) return false;
  return kernel.function == function_of(plan);
}

/// Exchanges an axis with the one inside it.
Loop with_swapped_axes(const Loop& loop, int outer) {
  Loop swapped;
  for (int i = 0; i < loop.rank(); ++i) {
    const Loop::Axis& axis = loop.axis(i == outer ? outer + 1 : i == outer + 1 ? outer : i);
    swapped.append(axis.extent, axis.strides);
  }
  return swapped;
}

// Each row costs a call, so a few channels, as in an image that turns from NCHW to NHWC, are walked one at a time.
Loop with_long_rows(const Loop& loop) {
  constexpr std::int32_t kShortRow = 4;
  const int outer = loop.rank() - 2;
  if (outer < 0 || loop.inner().extent > kShortRow || loop.axis(outer).extent <= kShortRow) return loop;
  return with_swapped_axes(loop, outer);
}

class MapKernel : public Kernel {
 public:
  /// `kernel` is null for a copy or a fill.
  [[gnu::cold]] MapKernel(const std::string& name, const CpuDevice& device, const simd::ElementKernel* kernel,
                          const MapPlan& plan, const std::vector<std::int16_t>& table)
      : Kernel(name),
        device_(device),
        kernel_(kernel),
        plan_(plan),
        input_size_(static_cast<std::ptrdiff_t>(element_size(plan.input.type))),
        output_size_(static_cast<std::ptrdiff_t>(element_size(plan.output.type))) {
    plan_.loop = with_long_rows(plan.loop);
    parameters_.stage = plan.stage;
    parameters_.zero_points[0] = plan.input.zero_point;
    parameters_.factor = plan.factor;
    parameters_.negative_factor = plan.negative_factor;
    parameters_.shift = plan.table_shift;
    parameters_.scale = plan.method == Method::Quantize ? plan.output.scale : plan.input.scale;
    parameters_.slope = plan.slope;
    parameters_.intercept = plan.intercept;
    parameters_.ties_to_even = plan.ties_to_even;

    if (maps_bytes(plan)) {
      bytes_ = std::vector<std::uint8_t>(table.begin(), table.end());
      parameters_.table = bytes_.data();
      parameters_.zero_points[0] = table[0];
    } else if (plan.method == Method::Interpolate) {
      for (size_t i = 0; i + 1 < table.size(); ++i) pairs_.push_back(table[i + 1] * 65536 + (table[i] & 0xFFFF));
      parameters_.table = pairs_.data();
    }
  }

  Status run(const Arguments& arguments) const override {
    constexpr std::int32_t kUnit = 256;
    const std::int32_t count = plan_.loop.count();
    const std::byte* input = arguments.input(plan_.source).as();
    std::byte* output = arguments.output(0).as();
    const bool is_contiguous = plan_.loop.inner().strides[0] == 1 && plan_.loop.inner().strides[1] == 1;
    // A streaming model has many short tensors, which take less time than sharing them out would.
    constexpr std::int32_t kShortRow = 4096;
    if (plan_.method != Method::Fill && is_contiguous && count <= kShortRow && count == plan_.loop.inner().extent) {
      input += plan_.input_offset * input_size_;
      output += plan_.output_offset * output_size_;
      if (kernel_ == nullptr) {
        copy_elements(input_size_, input, 1, output, 1, count);
      } else {
        kernel_->run(parameters_, &input, output, count);
      }
      return {};
    }
    const double cycles = kUnit * (kernel_ == nullptr && is_contiguous ? static_cast<double>(output_size_) / 16 : 0.5);
    device_.for_ranges(divide_up(count, kUnit), cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      const auto end = static_cast<std::int32_t>(std::min<size_t>(last * kUnit, count));
      for_each_span(plan_.loop, static_cast<std::int32_t>(first * kUnit), end,
                    [&](const Loop::Offsets& at, size_t length) {
                      std::byte* to = output + (plan_.output_offset + at[1]) * output_size_;
                      if (plan_.method == Method::Fill) return fill(to, length);
                      run_span(input + (plan_.input_offset + at[0]) * input_size_, to, length);
                    });
    });
    return {};
  }

 private:
  void fill(std::byte* to, size_t count) const {
    copy_elements(output_size_, reinterpret_cast<const std::byte*>(&plan_.fill), 0, to, plan_.loop.inner().strides[1],
                  count);
  }

  void run_span(const std::byte* from, std::byte* to, size_t count) const {
    const std::ptrdiff_t from_stride = plan_.loop.inner().strides[0];
    const std::ptrdiff_t to_stride = plan_.loop.inner().strides[1];
    if (kernel_ == nullptr) return copy_elements(input_size_, from, from_stride, to, to_stride, count);
    if (from_stride == 1 && to_stride == 1) return kernel_->run(parameters_, &from, to, count);

    constexpr size_t kPiece = 256;
    alignas(kAlignment) std::byte gathered[kPiece * sizeof(float)];
    alignas(kAlignment) std::byte results[kPiece * sizeof(float)];
    const std::byte* const source = gathered;
    for (size_t at = 0; at < count; at += kPiece) {
      const size_t length = std::min(kPiece, count - at);
      const auto position = static_cast<std::ptrdiff_t>(at);
      copy_elements(input_size_, from + position * from_stride * input_size_, from_stride, gathered, 1, length);
      kernel_->run(parameters_, &source, results, length);
      copy_elements(output_size_, results, 1, to + position * to_stride * output_size_, to_stride, length);
    }
  }

 protected:
  const CpuDevice& device_;
  const simd::ElementKernel* kernel_;
  MapPlan plan_;
  std::ptrdiff_t input_size_;
  std::ptrdiff_t output_size_;
  simd::ElementParameters parameters_{};
  std::vector<std::uint8_t> bytes_;
  std::vector<std::int32_t> pairs_;
};

// As in a concatenation of channels, or the sides of a padded image.
bool has_short_rows(const MapPlan& plan) {
  const Loop::Axis& row = plan.loop.inner();
  const bool is_contiguous = row.strides[1] == 1 && (row.strides[0] == 1 || plan.method == MapPlan::Method::Fill);
  const size_t size = only_moves(plan) ? std::min<size_t>(element_size(plan.output.type), 4) : 1;
  return plan.loop.rank() > 1 && is_contiguous && row.extent * size <= 512;
}

/// Takes many rows at a time, so that they share the cost of finding their place and of calling the micro-kernel.
class ShortRowMap final : public MapKernel {
 public:
  ShortRowMap(const std::string& name, const CpuDevice& device, const simd::ElementKernel* kernel, const MapPlan& plan,
              const std::vector<std::int16_t>& table)
      : MapKernel(name, device, kernel, plan, table) {
    // A run of very few rows would not pay for finding it, so the axis outside is walked first if it is longer.
    constexpr std::int32_t kFewRows = 8;
    const int run = plan.loop.rank() - 2;
    const std::int32_t rows = plan.loop.axis(run).extent;
    const bool swaps = run > 0 && rows <= kFewRows && plan.loop.axis(run - 1).extent > std::max(rows, kFewRows / 2);
    plan_.loop = swaps ? with_swapped_axes(plan.loop, run - 1) : plan.loop;
    // Axes that have merged would make the rows long.
    if (plan_.loop.rank() != plan.loop.rank()) plan_.loop = plan.loop;
  }

  Status run(const Arguments& arguments) const override {
    const Loop& loop = plan_.loop;
    const std::int32_t length = loop.inner().extent;
    const Loop::Axis& outer = loop.axis(loop.rank() - 2);
    const std::int32_t most_rows =
        static_cast<std::int32_t>(kBufferBytes / std::max(input_size_, output_size_)) / length;
    device_.for_ranges(loop.rows(), 2 + length / 4.0, [&](size_t first, size_t last, size_t /*worker*/) {
      alignas(kAlignment) std::byte buffers[2][kBufferBytes];
      if (plan_.method == Method::Fill) {
        copy_elements(output_size_, reinterpret_cast<const std::byte*>(&plan_.fill), 0, buffers[0], 1, length);
      }
      for (auto row = static_cast<std::int32_t>(first); row < static_cast<std::int32_t>(last);) {
        const std::int32_t rows =
            std::min({static_cast<std::int32_t>(last) - row, outer.extent - row % outer.extent, most_rows});
        const Loop::Offsets at = loop.row_offsets(row);
        std::byte* to = arguments.output(0).as() + (plan_.output_offset + at[1]) * output_size_;
        if (plan_.method == Method::Fill) {
          copy_rows(length * output_size_, buffers[0], 0, to, outer.strides[1] * output_size_, rows);
        } else {
          run_rows(arguments.input(plan_.source).as() + (plan_.input_offset + at[0]) * input_size_, to, rows, buffers);
        }
        row += rows;
      }
    });
    return {};
  }

 private:
  static constexpr std::ptrdiff_t kBufferBytes = 4096;

  void run_rows(const std::byte* from, std::byte* to, size_t rows, std::byte (&buffers)[2][kBufferBytes]) const {
    const std::ptrdiff_t length = plan_.loop.inner().extent;
    const Loop::Offsets& strides = plan_.loop.axis(plan_.loop.rank() - 2).strides;
    const std::ptrdiff_t from_stride = strides[0] * input_size_, to_stride = strides[1] * output_size_;
    if (kernel_ == nullptr) {
      if (from != to || from_stride != to_stride)
        copy_rows(length * input_size_, from, from_stride, to, to_stride, rows);
      return;
    }
    if (strides[0] != length) {
      copy_rows(length * input_size_, from, from_stride, buffers[0], length * input_size_, rows);
      from = buffers[0];
    }
    kernel_->run(parameters_, &from, strides[1] == length ? to : buffers[1], rows * length);
    if (strides[1] != length) copy_rows(length * output_size_, buffers[1], length * output_size_, to, to_stride, rows);
  }
};

std::string name_of(const simd::ElementKernel& kernel) {
  const bool converts = kernel.input != kernel.output;
  const char* function = kMapNames[static_cast<int>(kernel.function) - static_cast<int>(Function::Clamp)];
  return join({kernel.name, "_", short_name(kernel.input), converts ? "_to_" : "",
               converts ? short_name(kernel.output) : "", "_", function});
}

// For a processor that has no vector kernels.
void look_up_each(const simd::ElementParameters& parameters, const std::byte* const* inputs, std::byte* output,
                  size_t count) {
  const auto* table = static_cast<const std::byte*>(parameters.table);
  for (size_t i = 0; i < count; ++i) output[i] = table[static_cast<size_t>(inputs[0][i])];
}

}  // namespace

[[gnu::cold]] Result<KernelPointer> make_lookup(const Device& device, const MapPlan& plan,
                                                const std::vector<std::int16_t>& table) {
  static constexpr simd::ElementKernel kPlain{"plain", Function::Lookup, DataType::U8, DataType::U8, look_up_each};
  const CpuDevice& cpu = CpuDevice::of(device);
  const Function function = is_offset(table) ? Function::Offset : Function::Lookup;
  const simd::ElementKernel* chosen = &kPlain;
  for (const simd::ElementKernel* kernel : cpu.processor().unary()) {
    if (chosen == &kPlain && kernel->function == function) chosen = kernel;
  }
  return new_kernel<MapKernel>(name_of(*chosen), cpu, chosen, plan, table);
}

[[gnu::cold]] KernelTable<MapPlan> copy_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  const auto maker = [&cpu](const simd::ElementKernel* kernel) {
    return [kernel, &cpu](const MapPlan& plan, const std::string& name) {
      return new_kernel<MapKernel>(name, cpu, kernel, plan, std::vector<std::int16_t>());
    };
  };
  KernelTable<MapPlan> table{reference_copy_candidate(), {"copy", only_moves, no_cost<MapPlan>, maker(nullptr)}};
  for (const simd::ElementKernel* kernel : cpu.processor().casts()) {
    const auto casts = [kernel](const MapPlan& plan) {
      return plan.input.type == kernel->input && plan.output.type == kernel->output && plan.method == Method::Real &&
             plan.function == Activation::Kind::Clamp;
    };
    table.push_back({join({kernel->name, "_", short_name(kernel->input), "_to_", short_name(kernel->output), "_cast"}),
                     casts, no_cost<MapPlan>, maker(kernel)});
  }
  return table;
}

template <>
KernelTable<MapPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<MapPlan> table = copy_table(device);
  table.front() = reference_candidate<MapPlan>();
  // These come before the plain copy, and so win the tie.
  table.insert(table.begin() + 1, shuffle_candidate(cpu));
  table.insert(table.begin() + 1, transpose_candidate(cpu));
  table.insert(
      table.begin() + 1,
      {"copy_rows", [](const MapPlan& plan) { return only_moves(plan) && has_short_rows(plan); }, no_cost<MapPlan>,
       [&cpu](const MapPlan& plan, const std::string& name) {
         return new_kernel<ShortRowMap>(name, cpu, nullptr, plan, std::vector<std::int16_t>());
       }});
  table.insert(table.begin() + 1, repeat_candidate(cpu));
  for (const simd::ElementKernel* kernel : cpu.processor().unary()) {
    table.push_back({name_of(*kernel), [kernel](const MapPlan& plan) { return computes(*kernel, plan); },
                     no_cost<MapPlan>,
                     [kernel, &cpu](const MapPlan& plan, const std::string& name) {
                       return has_short_rows(plan) ? new_kernel<ShortRowMap>(name, cpu, kernel, plan, make_table(plan))
                                                   : new_kernel<MapKernel>(name, cpu, kernel, plan, make_table(plan));
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu
