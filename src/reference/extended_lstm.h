// An LSTM with peepholes, layer normalisation or a projection, for float and std::int8_t. The last two need all of a
// gate at once, and so scratch memory. The next state and cell may be the current ones.
#pragma once

#include "reference/gate_normalization.h"
#include "reference/recurrent.h"

namespace trefoil::reference::typed {

/// In the plan's order. The last four may be null.
template <class T>
struct ExtendedLstmWeights {
  const T* input;
  const T* recurrent;
  const SumOf<T>* bias;
  const MemoryOf<T>* peepholes;
  const MemoryOf<T>* norms;
  const T* projection;
  const SumOf<T>* projection_bias;
};

/// Writes what enters one gate's function.
template <class T>
[[gnu::noinline]] void sum_gate(const ExtendedLstmPlan& plan, const ExtendedLstmWeights<T>& weights, int gate,
                                const T* input, const T* state, const MemoryOf<T>* cell, MemoryOf<T>* sums) {
  using Sums = GateSums<T>;
  const RecurrentPlan& lstm = plan.lstm;
  const bool peeps = weights.peepholes != nullptr && gate != lstm.gates - 2;
  const std::int32_t first = gate * plan.cells;
  for (std::int32_t i = 0; i < plan.cells; ++i) {
    const std::int32_t row = first + i;
    const SumOf<T> bias = weights.norms == nullptr ? weights.bias[row] : 0;
    const SumOf<T> of_input = dot(bias, weights.input + row * lstm.depth, input, lstm.depth, lstm.input_zero_point);
    const SumOf<T> of_state = dot(0, weights.recurrent + row * lstm.units, state, lstm.units, lstm.stage.zero_point);
    SumOf<T> sum =
        Sums::add(Sums::scaled(of_input, lstm.input_factors[gate]), Sums::scaled(of_state, lstm.state_factors[gate]));
    if (peeps) {
      const SumOf<T> weight = weights.peepholes[gate == lstm.gates - 1 ? row - plan.cells : row];
      sum = Sums::add(sum, Sums::scaled(weight * cell[i], plan.peephole_factors[gate]));
    }
    sums[i] = static_cast<MemoryOf<T>>(sum);
  }
}

inline float projected(const ExtendedLstmPlan& plan, float sum) {
  return plan.projection_clip > 0 ? std::clamp(sum, -plan.projection_clip, plan.projection_clip) : sum;
}

// TFLite clips the stored value, whatever its zero point.
inline std::int32_t projected(const ExtendedLstmPlan& plan, std::int32_t sum) {
  const std::int32_t stored = plan.lstm.stage.finish(GateSums<std::int8_t>::scaled(sum, plan.projection_factor));
  return plan.projection_limit > 0 ? std::clamp(stored, -plan.projection_limit, plan.projection_limit) : stored;
}

/// Turns the output gate's sums into a step's output.
template <class T>
[[gnu::noinline]] void emit_step(const ExtendedLstmPlan& plan, const ExtendedLstmWeights<T>& weights,
                                 const MemoryOf<T>* cell, MemoryOf<T>* sums, T* output) {
  for (std::int32_t i = 0; i < plan.cells; ++i) {
    SumOf<T> hidden = lstm_result(plan.lstm, sums[i], cell[i]);
    if constexpr (std::is_integral_v<T>) hidden = plan.hidden.finish(hidden);
    sums[i] = static_cast<MemoryOf<T>>(hidden);
  }
  for (std::int32_t unit = 0; unit < plan.lstm.units; ++unit) {
    if (weights.projection == nullptr) {
      output[unit] = static_cast<T>(sums[unit]);
      continue;
    }
    const SumOf<T> bias = weights.projection_bias != nullptr ? weights.projection_bias[unit] : 0;
    const T* row = weights.projection + unit * plan.cells;
    output[unit] = static_cast<T>(projected(plan, dot(bias, row, sums, plan.cells, plan.hidden.zero_point)));
  }
}

/// `scratch` has plan.lstm.gates * plan.cells elements.
template <class T>
void extended_lstm(const ExtendedLstmPlan& plan, const T* input, const ExtendedLstmWeights<T>& weights, const T* state,
                   const MemoryOf<T>* cell, T* output, T* next_state, MemoryOf<T>* next_cell, MemoryOf<T>* scratch) {
  const RecurrentPlan& lstm = plan.lstm;
  const auto sums = [&](int gate) { return scratch + gate * plan.cells; };
  if (next_cell != cell) copy_state(cell, lstm.batch * plan.cells, next_cell);
  for (std::int32_t sequence = 0; sequence < lstm.batch; ++sequence, next_cell += plan.cells) {
    const T* latest = state + sequence * lstm.units;
    for (std::int32_t step = 0; step < lstm.steps; ++step) {
      const std::int32_t row = sequence_row(lstm, sequence, step);
      for (int gate = 0; gate < lstm.gates; ++gate) {
        // The output gate peeps at the new cell.
        for (std::int32_t i = 0; gate == lstm.gates - 1 && i < plan.cells; ++i) {
          next_cell[i] = lstm_cell(lstm, sums(0)[i], sums(gate - 2)[i], sums(gate - 1)[i], next_cell[i]);
        }
        sum_gate(plan, weights, gate, input + row * lstm.depth, latest, next_cell, sums(gate));
        if (weights.norms == nullptr) continue;
        normalize_gate(plan, gate, weights.norms + gate * plan.cells, weights.bias + gate * plan.cells, sums(gate));
      }
      emit_step(plan, weights, next_cell, sums(lstm.gates - 1), output + row * lstm.units);
      latest = output + row * lstm.units;
    }
    copy_state(latest, lstm.units, next_state + sequence * lstm.units);
  }
}

}  // namespace trefoil::reference::typed
