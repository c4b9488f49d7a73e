// The tuned int8 RNN, GRU, LSTM and SVDF, for any instruction set. Their matrices go through the dense layers' inner
// loop, a block of units at a time, so that the sums take little RAM. As in the reference, the output overlaps nothing.
#pragma once

#include "micro/kernels/scalar_loops.h"
#include "reference/recurrent.h"

namespace trefoil::micro {

/// What a layer keeps of one block of units, at the start of its scratch.
struct UnitBlock {
  static constexpr std::int32_t kRows = RecurrentPlan::kMaxGates * kUnitsInBlock;

  std::int32_t of_input[kRows];  ///< by gate, then unit
  std::int32_t of_state[kRows];
  std::int16_t gates[kRows];
};

/// The block, copies of the input and of any state that are filled up to whole steps, and room to stage the longer.
constexpr std::int32_t recurrent_scratch_bytes(const Layout& layout, std::int32_t depth, std::int32_t units) {
  depth = whole_steps(layout, depth);
  units = whole_steps(layout, units);
  return static_cast<std::int32_t>(sizeof(UnitBlock)) + depth + units + std::max(depth, units) * layout.staged_bytes;
}

/// A vector in the scratch, which packed rows are multiplied by.
template <class Isa>
class Multiplicand {
 public:
  Multiplicand(void* room, std::int32_t length)
      : room_(elements<std::int8_t>(room)), length_(length), depth_(whole_steps(Isa::kLayout, length)) {}

  std::int8_t* end() const { return room_ + depth_; }
  void set(const std::int8_t* values) const { Isa::copy(room_, values, length_); }

  /// Writes R(sum, factor) for each row, and returns the constants that follow theirs.
  const std::int32_t* multiply(const std::int32_t* packed, std::int32_t rows, void* staged, std::int32_t* sums) const {
    constexpr std::int32_t kChannels = Isa::kLayout.channels;
    static constexpr OutputStage kAnyValue{0, 0, 0, INT32_MIN, INT32_MAX};
    const Products products{{room_, room_},
                            depth_,
                            elements<std::int32_t>(staged),
                            packed,
                            rows / kChannels,
                            {elements<std::int8_t>(sums), nullptr},
                            0};
    Isa::template multiply<std::int8_t, 8, 1, Ending::Unclamped>(products, kAnyValue);
    return packed + products.groups * words_in_group(kChannels, kHeaderWords, depth_, 8);
  }

 private:
  std::int8_t* room_;
  std::int32_t length_;
  std::int32_t depth_;
};

/// The cells below turn a block's sums into outputs. Each gate has `rows` sums, of which `count` are those of units.
struct BlockOfUnits {
  const RecurrentPlan& plan;
  UnitBlock& block;
  std::int32_t rows;
  std::int32_t count;

  std::int16_t* gate(int index) const { return block.gates + index * kUnitsInBlock; }

  /// Adds a gate's two sums as GateSums::add does. The state's part is first bounded to where it can matter.
  std::int16_t* total(int index) const {
    using reference::typed::saturate16;
    for (std::int32_t i = 0; i < count; ++i) {
      const std::int32_t of_state =
          std::clamp<std::int32_t>(block.of_state[index * rows + i], -(1 << 17), (1 << 17) - 1);
      gate(index)[i] = static_cast<std::int16_t>(saturate16(saturate16(block.of_input[index * rows + i]) + of_state));
    }
    return gate(index);
  }
};

template <class Isa>
void rnn_units(const BlockOfUnits& units, std::int8_t* output) {
  const Finisher<Ending::Clamped> finish(units.plan.stage);
  Isa::tanh(units.total(0), units.count, 12);
  for (std::int32_t i = 0; i < units.count; ++i) output[i] = finish_one(finish, units.gate(0)[i], units.plan.factor);
}

/// See gru_unit in the reference.
template <class Isa>
void gru_units(const BlockOfUnits& units, const std::int8_t* state, std::int8_t* output) {
  const RecurrentPlan& plan = units.plan;
  for (const int gate : {0, 1}) Isa::logistic(units.total(gate), units.count);
  std::int32_t* recalled = units.block.of_state + 2 * units.rows;
  for (std::int32_t i = 0; i < units.count; ++i) recalled[i] = high_product(recalled[i], units.gate(1)[i] << 16);
  Isa::tanh(units.total(2), units.count, 12);
  for (std::int32_t i = 0; i < units.count; ++i) {
    const std::int32_t update = units.gate(0)[i];
    const std::int32_t kept = update * (state[i] - plan.stage.zero_point);
    const std::int32_t added = rescale(((1 << 15) - update) * units.gate(2)[i], plan.factor);
    output[i] = static_cast<std::int8_t>(plan.stage.finish(rounding_shift(saturate(std::int64_t{kept} + added), 15)));
  }
}

/// See lstm_cell and lstm_result in the reference.
template <class Isa>
void lstm_units(const BlockOfUnits& units, std::int16_t* cell, std::int8_t* output) {
  namespace typed = reference::typed;
  const RecurrentPlan& plan = units.plan;
  const int candidate = plan.gates - 2;
  for (int gate = 0; gate < plan.gates; ++gate) {
    if (gate == candidate) Isa::tanh(units.total(gate), units.count, 12);
    if (gate != candidate) Isa::logistic(units.total(gate), units.count);
  }
  // The new cells take the candidates' place.
  std::int16_t* values = units.gate(candidate);
  for (std::int32_t i = 0; i < units.count; ++i) {
    const std::int32_t forget = units.gate(candidate - 1)[i];
    const std::int32_t admit = plan.gates == 4 ? units.gate(0)[i] : typed::kGateOne - forget;
    values[i] = cell[i] = typed::next_lstm_cell(plan, admit, forget, values[i], cell[i]);
  }
  Isa::tanh(values, units.count, plan.cell_fraction_bits);
  const Finisher<Ending::Clamped> finish(plan.stage);
  for (std::int32_t i = 0; i < units.count; ++i) {
    output[i] = finish_one(finish, units.gate(candidate + 1)[i] * values[i], plan.factor);
  }
}

/// The cells are null but for an LSTM.
template <class Isa, RecurrentPlan::Kind kKind>
[[gnu::noinline]] void recurrent(const RecurrentPlan& plan, const std::int8_t* input, const std::int32_t* packed,
                                 std::int32_t* scratch, const std::int8_t* state, const std::int16_t* cell,
                                 std::int8_t* output, std::int8_t* next_state, std::int16_t* next_cell) {
  UnitBlock& block = *elements<UnitBlock>(scratch);
  const Multiplicand<Isa> inputs(&block + 1, plan.depth);
  const Multiplicand<Isa> states(inputs.end(), plan.units);
  if (next_cell != cell)
    Isa::copy(elements<std::int8_t>(next_cell), elements<std::int8_t>(cell), 2 * plan.batch * plan.units);
  for (std::int32_t sequence = 0; sequence < plan.batch; ++sequence) {
    const std::int8_t* latest = state + sequence * plan.units;
    for (std::int32_t step = 0; step < plan.steps; ++step) {
      const std::int32_t row = reference::typed::sequence_row(plan, sequence, step);
      std::int8_t* result = output + row * plan.units;
      inputs.set(input + row * plan.depth);
      states.set(latest);
      const std::int32_t* constants = packed;
      for (std::int32_t first = 0; first < plan.units; first += kUnitsInBlock) {
        const std::int32_t left = plan.units - first;
        const BlockOfUnits units{plan, block, block_rows(left), std::min(left, kUnitsInBlock)};
        constants = inputs.multiply(constants, plan.gates * units.rows, states.end(), block.of_input);
        constants = states.multiply(constants, plan.gates * units.rows, states.end(), block.of_state);
        if constexpr (kKind == RecurrentPlan::Kind::Rnn) rnn_units<Isa>(units, result + first);
        if constexpr (kKind == RecurrentPlan::Kind::Gru) gru_units<Isa>(units, latest + first, result + first);
        if constexpr (kKind == RecurrentPlan::Kind::Lstm) {
          lstm_units<Isa>(units, next_cell + sequence * plan.units + first, result + first);
        }
      }
      latest = result;
    }
    Isa::copy(next_state + sequence * plan.units, latest, plan.units);
  }
}

/// The next state may be the current one.
template <class Isa>
[[gnu::noinline]] void svdf(const SvdfPlan& plan, const std::int8_t* input, const std::int32_t* packed,
                            std::int32_t* scratch, const std::int16_t* time_weights, const std::int32_t* bias,
                            const std::int16_t* state, std::int8_t* output, std::int16_t* next_state) {
  std::int32_t* features = elements<UnitBlock>(scratch)->of_input;
  const Multiplicand<Isa> inputs(elements<UnitBlock>(scratch) + 1, plan.depth);
  const std::int32_t filters = plan.units * plan.rank;
  // Every filter's memory ages at once. The oldest value of each lands where its neighbour's newest then goes.
  Isa::copy(elements<std::int8_t>(next_state), elements<std::int8_t>(state + 1),
            2 * (plan.batch * filters * plan.memory - 1));
  for (std::int32_t row = 0; row < plan.batch; ++row) {
    inputs.set(input + row * plan.depth);
    const std::int32_t* constants = packed;
    for (std::int32_t unit = 0, filter = 0; unit < plan.units; ++unit) {
      std::int32_t sum = bias != nullptr ? bias[unit] : 0;
      for (const std::int32_t end = filter + plan.rank; filter < end; ++filter, next_state += plan.memory) {
        if (filter % UnitBlock::kRows == 0) {
          constants = inputs.multiply(constants, std::min((filters - filter + 3) / 4 * 4, UnitBlock::kRows),
                                      inputs.end(), features);
        }
        next_state[plan.memory - 1] =
            static_cast<std::int16_t>(reference::typed::saturate16(features[filter % UnitBlock::kRows]));
        sum = Isa::dot(sum, time_weights + filter * plan.memory, next_state, plan.memory);
      }
      *output++ = static_cast<std::int8_t>(finish_any(sum, plan.factor, plan.stage));
    }
  }
}

}  // namespace trefoil::micro
