// RNN, GRU and LSTM. The input's products are made for many steps at once, which leaves each step only the state's.
#include <cstring>
#include <optional>

#include "cpu/stateful_kernel.h"
#include "ops/recurrent_checks.h"
#include "reference/extended_lstm.h"

namespace trefoil::cpu {
namespace {

// Adds a gate's peepholes to some of its cells, and normalises it if they are all of them.
template <class T>
void adjust_gate(const ExtendedLstmPlan& plan, const Arguments& arguments, int gate, size_t first, size_t last,
                 const std::byte* cell_bytes, std::byte* gate_bytes) {
  using namespace reference::typed;
  const auto* cell = reinterpret_cast<const MemoryOf<T>*>(cell_bytes);
  auto* sums = reinterpret_cast<MemoryOf<T>*>(gate_bytes);
  const size_t cells = plan.cells;
  const int candidate = plan.lstm.gates - 2;
  if (const auto* weights = arguments.input(ops::kPeepholes).as<MemoryOf<T>>(); weights && gate != candidate) {
    weights += std::min(gate, candidate) * cells;
    for (size_t i = first; i < last; ++i) {
      const SumOf<T> seen = GateSums<T>::scaled(weights[i] * cell[i], plan.peephole_factors[gate]);
      sums[i] = static_cast<MemoryOf<T>>(GateSums<T>::add(sums[i], seen));
    }
  }
  if (const auto* norms = arguments.input(ops::kNorms).as<MemoryOf<T>>()) {
    normalize_gate(plan, gate, norms + gate * cells, arguments.input(ops::kBias).as<SumOf<T>>() + gate * cells, sums);
  }
}

template <class T>
void finish_projection(const ExtendedLstmPlan& plan, const std::byte* sums, std::byte* output) {
  using namespace reference::typed;
  for (std::int32_t i = 0; i < plan.lstm.units; ++i) {
    reinterpret_cast<T*>(output)[i] = static_cast<T>(projected(plan, reinterpret_cast<const SumOf<T>*>(sums)[i]));
  }
}

// A plain cell is an extended one with no extras.
ExtendedLstmPlan without_extras(const RecurrentPlan& plan) {
  ExtendedLstmPlan extended;
  extended.lstm = plan;
  extended.cells = plan.units;
  extended.hidden = plan.stage;
  return extended;
}

simd::CellParameters cell_parameters(const RecurrentPlan& plan) {
  return {static_cast<size_t>(plan.gates), plan.is_linear,  plan.cell_clip, plan.input_factors, plan.state_factors,
          plan.cell_fraction_bits,         plan.cell_limit, plan.factor};
}

bool is_given(ops::Inputs inputs, size_t index) { return index < inputs.size() && inputs[index] != nullptr; }

// With norms the bias comes after them, and so it is not among the sums.
std::uint32_t packed_inputs_of(ops::Inputs inputs) {
  return 1U << ops::kWeights | 1U << ops::kRecurrentWeights | (is_given(inputs, ops::kNorms) ? 0 : 1U << ops::kBias) |
         (is_given(inputs, ops::kProjection) ? 1U << ops::kProjection | 1U << ops::kProjectionBias : 0);
}

class RecurrentKernel final : public StatefulKernel {
 public:
  RecurrentKernel(const std::string& name, const CpuDevice& device, const simd::PanelKernel& product,
                  const simd::CellKernels& kernels, const RecurrentPlan& plan, ops::Inputs inputs)
      : RecurrentKernel(name, device, product, kernels, without_extras(plan), inputs) {}

  RecurrentKernel(const std::string& name, const CpuDevice& device, const simd::PanelKernel& product,
                  const simd::CellKernels& kernels, const ExtendedLstmPlan& plan, ops::Inputs inputs)
      : StatefulKernel(name, device, kernels, inputs, packed_inputs_of(inputs)),
        extended_(plan),
        plan_(extended_.lstm),
        parameters_(cell_parameters(plan_)),
        cells_(plan.cells),
        has_peepholes_(is_given(inputs, ops::kPeepholes)),
        has_norms_(is_given(inputs, ops::kNorms)),
        of_input_(product, packed_, cells_, plan_.depth, plan_.gates, kernels.block),
        of_state_(product, packed_, cells_, plan_.units, plan_.gates, kernels.block),
        steps_at_once_(std::clamp(kRowsAtOnce / plan_.batch, 1, plan_.steps)),
        gate_stride_(aligned_size(std::uint64_t{cells_} * kSumBytes)) {
    if (is_given(inputs, ops::kProjection)) projection_.emplace(product, packed_, plan_.units, cells_);
    const auto rows = [&](size_t each, std::uint64_t bytes) {
      return Rows{layout_.add(std::uint64_t{each} * plan_.batch * bytes), static_cast<size_t>(bytes)};
    };
    inputs_ = rows(steps_at_once_, of_input_.operand_bytes());
    input_sums_ = rows(steps_at_once_, of_input_.sum_bytes());
    states_ = rows(1, of_state_.operand_bytes());
    state_sums_ = rows(1, of_state_.sum_bytes());
    gates_ = rows(1, std::uint64_t{gate_stride_} * plan_.gates);
    memories_ = rows(1, gate_stride_);
    hidden_ = rows(1, gate_stride_);
    if (!projection_) return;
    unprojected_ = rows(1, projection_->operand_bytes());
    projected_ = rows(1, projection_->sum_bytes());
  }

 private:
  using Kind = RecurrentPlan::Kind;
  static constexpr size_t kSumBytes = simd::kSumBytes;
  // Enough to hide the loading of the weights, and few enough for their sums to stay in the cache.
  static constexpr std::int32_t kRowsAtOnce = 48;
  static constexpr double kCyclesPerGate = 4;

  /// A matrix in the temporary workspace.
  struct Rows {
    std::byte* at(const Arguments& arguments, size_t row) const {
      return (arguments.temporary + (offset + row * stride)).as();
    }
    size_t offset = 0;
    size_t stride = 0;
  };

  /// Sequences that go through their steps together.
  struct Group {
    const Arguments& arguments;
    const std::byte* packed;
    size_t first;
    size_t count;
    bool has_all_workers;
  };

  void pack(const Arguments& arguments, std::byte* packed) const override {
    const std::byte* bias = has_norms_ ? nullptr : arguments.input(ops::kBias).as();
    const bool has_second_bias = bias != nullptr && plan_.kind == Kind::Gru;
    of_input_.pack(arguments.input(ops::kWeights).as(), bias, plan_.input_zero_point, packed);
    of_state_.pack(arguments.input(ops::kRecurrentWeights).as(),
                   has_second_bias ? bias + plan_.gates * cells_ * kSumBytes : nullptr, plan_.stage.zero_point, packed);
    if (!projection_) return;
    projection_->pack(arguments.input(ops::kProjection).as(), arguments.input(ops::kProjectionBias).as(),
                      extended_.hidden.zero_point, packed);
  }

  // Workers that take sequences never wait for each other, but each then reads all the weights. That is the better way
  // if those fit a core's cache, or if each worker has enough rows to hide their loading.
  void compute(const Arguments& arguments, const std::byte* packed) const override {
    constexpr size_t kCacheBytes = 512 << 10;
    constexpr size_t kManyRows = 4;
    const std::uint64_t batch = plan_.batch;
    const size_t workers = device_.workers();
    if (workers == 1 || batch < workers * (packed_.size() <= kCacheBytes ? 1 : kManyRows)) {
      return run_group({arguments, packed, 0, static_cast<size_t>(batch), workers > 1});
    }
    const size_t each = plan_.batch / workers;
    const double cycles = plan_.steps * (of_input_.cycles(each, cells_) + step_cycles(each));
    device_.for_ranges(workers, cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      const auto begin = static_cast<size_t>(batch * first / workers);
      run_group({arguments, packed, begin, static_cast<size_t>(batch * last / workers) - begin, false});
    });
  }

  double step_cycles(size_t rows) const {
    return of_state_.cycles(rows, cells_) + kCyclesPerGate * plan_.gates * static_cast<double>(rows * cells_);
  }

  [[gnu::noinline]] void run_group(const Group& group) const {
    const Arguments& arguments = group.arguments;
    const size_t state_bytes = plan_.units * size_;
    const size_t cell_bytes = plan_.kind == Kind::Lstm ? cells_ * memory_size_ : 0;
    const size_t end = group.first + group.count;
    for (size_t sequence = group.first; sequence < end; ++sequence) {
      const std::byte* state = arguments.input(ops::kState).as() + sequence * state_bytes;
      of_state_.load(state, states_.at(arguments, sequence));
      if (plan_.kind == Kind::Gru) fill_row(hidden_.at(arguments, sequence), state, state_bytes);
      if (cell_bytes == 0) continue;
      fill_row(memories_.at(arguments, sequence), arguments.input(ops::kCell).as() + sequence * cell_bytes, cell_bytes);
    }

    for (std::int32_t step = 0; step < plan_.steps;) {
      const std::int32_t steps = std::min(steps_at_once_, plan_.steps - step);
      multiply_inputs(group, step, steps);
      for (std::int32_t i = 0; i < steps; ++i, ++step) {
        advance(group, group.first * steps_at_once_ + i * group.count, step);
      }
    }

    for (size_t sequence = group.first; sequence < end; ++sequence) {
      std::memcpy(arguments.output(1).as() + sequence * state_bytes, output_at(arguments, sequence, plan_.steps - 1),
                  state_bytes);
      if (cell_bytes == 0) continue;
      std::memcpy(arguments.output(2).as() + sequence * cell_bytes, memories_.at(arguments, sequence), cell_bytes);
    }
  }

  // The lanes after the last unit are computed too, and subnormals left over in them would be slow.
  void fill_row(std::byte* row, const std::byte* values, size_t bytes) const {
    std::memset(row + gate_stride_ - kAlignment, 0, kAlignment);
    std::memcpy(row, values, bytes);
  }

  size_t row_of(size_t sequence, std::int32_t step) const {
    return reference::typed::sequence_row(plan_, static_cast<std::int32_t>(sequence), step);
  }
  std::byte* output_at(const Arguments& arguments, size_t sequence, std::int32_t step) const {
    return arguments.output(0).as() + row_of(sequence, step) * plan_.units * size_;
  }

  [[gnu::noinline]] void multiply_inputs(const Group& group, std::int32_t first_step, std::int32_t steps) const {
    const Arguments& arguments = group.arguments;
    const size_t first_row = group.first * steps_at_once_;
    size_t row = first_row;
    for (std::int32_t step = first_step; step < first_step + steps; ++step) {
      for (size_t sequence = group.first; sequence < group.first + group.count; ++sequence) {
        of_input_.load(arguments.input(ops::kInput).as() + row_of(sequence, step) * plan_.depth * size_,
                       inputs_.at(arguments, row++));
      }
    }
    multiply(group, of_input_, cells_, inputs_.at(arguments, first_row), row - first_row,
             input_sums_.at(arguments, first_row));
  }

  [[gnu::noinline]] void multiply(const Group& group, const PackedMatrix& matrix, size_t units,
                                  const std::byte* operands, size_t rows, std::byte* sums) const {
    for_units(units, group.has_all_workers ? matrix.cycles(rows, units) : 0,
              [&](size_t first, size_t last) { matrix.multiply(group.packed, operands, rows, sums, first, last); });
  }

  [[gnu::noinline]] void advance(const Group& group, size_t first_row, std::int32_t step) const {
    const Arguments& arguments = group.arguments;
    const auto advance_units = [&](size_t first, size_t last) {
      // Every other step goes backwards, and so starts with the weights that are still in the cache.
      of_state_.multiply(group.packed, states_.at(arguments, group.first), group.count,
                         state_sums_.at(arguments, group.first), first, last, step % 2 != 0);
      if (!has_norms_) apply_gates(group, first_row, first, last);
    };
    if (group.has_all_workers) {
      for_units(cells_, step_cycles(group.count), advance_units);
    } else {
      advance_units(0, cells_);
    }
    if (has_norms_) apply_gates(group, first_row, 0, cells_);

    const size_t end = group.first + group.count;
    if (projection_) {
      for (size_t sequence = group.first; sequence < end; ++sequence) {
        projection_->load(hidden_.at(arguments, sequence), unprojected_.at(arguments, sequence));
      }
      multiply(group, *projection_, plan_.units, unprojected_.at(arguments, group.first), group.count,
               projected_.at(arguments, group.first));
    }
    for (size_t sequence = group.first; sequence < end; ++sequence) {
      std::byte* output = output_at(arguments, sequence, step);
      if (projection_) {
        const auto finish = size_ == 1 ? finish_projection<std::int8_t> : finish_projection<float>;
        finish(extended_, projected_.at(arguments, sequence), output);
      } else {
        std::memcpy(output, hidden_.at(arguments, sequence), cells_ * size_);
      }
      of_state_.load(projection_ ? output : hidden_.at(arguments, sequence), states_.at(arguments, sequence));
    }
  }

  [[gnu::noinline]] void apply_gates(const Group& group, size_t first_row, size_t first, size_t last) const {
    const Arguments& arguments = group.arguments;
    const size_t first_sum = first * plan_.gates * kSumBytes;
    const size_t blocks = divide_up(last - first, kernels_.block);
    for (size_t i = 0; i < group.count; ++i) {
      const size_t sequence = group.first + i;
      std::byte* gates = gates_.at(arguments, sequence);
      std::byte* cell = memories_.at(arguments, sequence);
      const simd::CellTask task{&parameters_,
                                input_sums_.at(arguments, first_row + i) + first_sum,
                                state_sums_.at(arguments, sequence) + first_sum,
                                gates + first * memory_size_,
                                gate_stride_,
                                cell + first * memory_size_,
                                hidden_.at(arguments, sequence) + first * size_,
                                blocks,
                                size_ == 1 ? extended_.hidden : plan_.stage};
      if (plan_.kind != Kind::Lstm) {
        (plan_.kind == Kind::Gru ? kernels_.gru : kernels_.rnn)(task);
        continue;
      }
      kernels_.sum_gates(task);
      const auto adjust = [&](int first_gate, int last_gate) {
        for (int gate = first_gate; (has_peepholes_ || has_norms_) && gate < last_gate; ++gate) {
          const auto typed = size_ == 1 ? adjust_gate<std::int8_t> : adjust_gate<float>;
          typed(extended_, arguments, gate, first, last, cell, gates + gate * gate_stride_);
        }
      };
      adjust(0, plan_.gates - 1);
      kernels_.update_cell(task);
      // The output gate peeps at the new cell.
      adjust(plan_.gates - 1, plan_.gates);
      kernels_.emit(task);
    }
  }

  const ExtendedLstmPlan extended_;
  const RecurrentPlan& plan_;
  const simd::CellParameters parameters_;
  const size_t cells_;
  const bool has_peepholes_;
  const bool has_norms_;
  const PackedMatrix of_input_;
  const PackedMatrix of_state_;
  std::optional<PackedMatrix> projection_;
  const std::int32_t steps_at_once_;
  const size_t gate_stride_;  ///< bytes that hold whole blocks of all the cells, in any type
  Rows inputs_, input_sums_;  ///< for each group, [step][sequence]
  Rows states_, state_sums_, gates_, memories_, hidden_, unprojected_, projected_;
};

}  // namespace

template <>
KernelTable<StatefulLayer<RecurrentPlan>> stateful_table(Device& device) {
  return candidate_per_product<RecurrentKernel, RecurrentPlan>(CpuDevice::of(device), "recurrent");
}

template <>
KernelTable<StatefulLayer<ExtendedLstmPlan>> stateful_table(Device& device) {
  return candidate_per_product<RecurrentKernel, ExtendedLstmPlan>(CpuDevice::of(device), "recurrent");
}

}  // namespace trefoil::cpu
