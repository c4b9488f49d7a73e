// RNN, GRU and LSTM, for float and std::int8_t. They need no tables and no scratch memory, as each step reads the state
// from the output of the step before. So a next state or cell may be the current one; the output overlaps nothing.
#pragma once

#include <algorithm>
#include <cmath>

#include "ops/recurrent_plans.h"
#include "reference/dot.h"
#include "reference/gate_functions.h"

namespace trefoil::reference::typed {

/// What the gates read during one step of one sequence. Integer sums come out with 12 fraction bits.
template <class T>
struct GateSums {
  const RecurrentPlan& plan;
  const T* weights;
  const T* recurrent_weights;
  const SumOf<T>* bias;
  const T* input = nullptr;
  const T* state = nullptr;

  // Inlined into every gate, these two would take too much of a small core's stack.
  [[gnu::noinline]] SumOf<T> of_input(int gate, std::int32_t unit) const {
    const std::int32_t row = gate * plan.units + unit;
    const SumOf<T> start = bias != nullptr ? bias[row] : 0;
    return scaled(dot(start, weights + row * plan.depth, input, plan.depth, plan.input_zero_point),
                  plan.input_factors[gate]);
  }

  [[gnu::noinline]] SumOf<T> of_state(int gate, std::int32_t unit) const {
    const std::int32_t row = gate * plan.units + unit;
    const bool has_bias = bias != nullptr && plan.kind == RecurrentPlan::Kind::Gru;
    const SumOf<T> start = has_bias ? bias[plan.gates * plan.units + row] : 0;
    return scaled(dot(start, recurrent_weights + row * plan.units, state, plan.units, plan.stage.zero_point),
                  plan.state_factors[gate]);
  }

  SumOf<T> total(int gate, std::int32_t unit) const { return add(of_input(gate, unit), of_state(gate, unit)); }

  static float scaled(float sum, Multiplier /*factor*/) { return sum; }
  static std::int32_t scaled(std::int32_t sum, Multiplier factor) { return rescale(sum, factor); }

  static float add(float of_input, float of_state) { return of_input + of_state; }
  // TFLite saturates the input's part before it adds the state's.
  static std::int32_t add(std::int32_t of_input, std::int32_t of_state) {
    return saturate16(saturate(std::int64_t{saturate16(of_input)} + of_state));
  }
};

inline float real_logistic(float x) { return 1 / (1 + std::exp(-x)); }

inline float rnn_unit(const GateSums<float>& sums, std::int32_t unit) {
  const float sum = sums.total(0, unit);
  return sums.plan.is_linear ? sums.plan.stage.finish(sum) : std::tanh(sum);
}

inline std::int32_t rnn_unit(const GateSums<std::int8_t>& sums, std::int32_t unit) {
  return sums.plan.stage.finish(rescale(gate_tanh(sums.total(0, unit)), sums.plan.factor));
}

inline float gru_unit(const GateSums<float>& sums, std::int32_t unit) {
  const float update = real_logistic(sums.total(0, unit));
  const float reset = real_logistic(sums.total(1, unit));
  const float candidate = std::tanh(sums.of_input(2, unit) + reset * sums.of_state(2, unit));
  return update * sums.state[unit] + (1 - update) * candidate;
}

inline std::int32_t gru_unit(const GateSums<std::int8_t>& sums, std::int32_t unit) {
  const RecurrentPlan& plan = sums.plan;
  const std::int32_t update = gate_logistic(sums.total(0, unit));
  const std::int32_t reset = gate_logistic(sums.total(1, unit));
  const std::int32_t recalled = doubling_high_product(sums.of_state(2, unit), reset << 16);
  const std::int32_t candidate = gate_tanh(GateSums<std::int8_t>::add(sums.of_input(2, unit), recalled));
  // Both parts count 2^-15 steps of the state, so that their sum is rounded once.
  const std::int32_t kept = update * (sums.state[unit] - plan.stage.zero_point);
  const std::int32_t added = rescale(((1 << 15) - update) * candidate, plan.factor);
  return plan.stage.finish(rounding_shift(saturate(std::int64_t{kept} + added), 15));
}

inline float lstm_unit(const GateSums<float>& sums, std::int32_t unit, float& cell) {
  const RecurrentPlan& plan = sums.plan;
  const float forget = real_logistic(sums.total(plan.gates - 3, unit));
  const float admit = plan.gates == 4 ? real_logistic(sums.total(0, unit)) : 1 - forget;
  cell = forget * cell + admit * std::tanh(sums.total(plan.gates - 2, unit));
  if (plan.cell_clip > 0) cell = std::clamp(cell, -plan.cell_clip, plan.cell_clip);
  return real_logistic(sums.total(plan.gates - 1, unit)) * std::tanh(cell);
}

inline std::int32_t lstm_unit(const GateSums<std::int8_t>& sums, std::int32_t unit, std::int16_t& cell) {
  const RecurrentPlan& plan = sums.plan;
  const std::int32_t forget = gate_logistic(sums.total(plan.gates - 3, unit));
  const std::int32_t admit = plan.gates == 4 ? gate_logistic(sums.total(0, unit)) : kGateOne - forget;
  const std::int32_t candidate = gate_tanh(sums.total(plan.gates - 2, unit));
  std::int32_t next =
      saturate16(gate_shift(forget * cell, 15) + gate_shift(admit * candidate, 30 - plan.cell_fraction_bits));
  if (plan.cell_limit > 0) next = std::clamp(next, -plan.cell_limit, plan.cell_limit);
  cell = static_cast<std::int16_t>(next);
  const std::int32_t emit = gate_logistic(sums.total(plan.gates - 1, unit));
  return plan.stage.finish(rescale(emit * gate_tanh(next, plan.cell_fraction_bits), plan.factor));
}

/// Takes each unit's new state from compute(sums, sequence, unit).
template <class T, class Compute>
void run_sequences(GateSums<T> sums, const T* input, const T* state, T* output, T* next_state, Compute compute) {
  const RecurrentPlan& plan = sums.plan;
  for (std::int32_t sequence = 0; sequence < plan.batch; ++sequence) {
    sums.state = state + sequence * plan.units;
    for (std::int32_t step = 0; step < plan.steps; ++step) {
      const std::int32_t row = plan.time_major ? step * plan.batch + sequence : sequence * plan.steps + step;
      T* result = output + row * plan.units;
      sums.input = input + row * plan.depth;
      for (std::int32_t unit = 0; unit < plan.units; ++unit)
        result[unit] = static_cast<T>(compute(sums, sequence, unit));
      sums.state = result;
    }
    std::copy_n(sums.state, plan.units, next_state + sequence * plan.units);
  }
}

template <class T>
void rnn(const RecurrentPlan& plan, const T* input, const T* weights, const T* recurrent_weights, const SumOf<T>* bias,
         const T* state, T* output, T* next_state) {
  run_sequences<T>(
      {plan, weights, recurrent_weights, bias}, input, state, output, next_state,
      [](const GateSums<T>& sums, std::int32_t /*sequence*/, std::int32_t unit) { return rnn_unit(sums, unit); });
}

template <class T>
void gru(const RecurrentPlan& plan, const T* input, const T* weights, const T* recurrent_weights, const SumOf<T>* bias,
         const T* state, T* output, T* next_state) {
  run_sequences<T>(
      {plan, weights, recurrent_weights, bias}, input, state, output, next_state,
      [](const GateSums<T>& sums, std::int32_t /*sequence*/, std::int32_t unit) { return gru_unit(sums, unit); });
}

template <class T>
void lstm(const RecurrentPlan& plan, const T* input, const T* weights, const T* recurrent_weights, const SumOf<T>* bias,
          const T* state, const MemoryOf<T>* cell, T* output, T* next_state, MemoryOf<T>* next_cell) {
  if (next_cell != cell) std::copy_n(cell, plan.batch * plan.units, next_cell);
  run_sequences<T>({plan, weights, recurrent_weights, bias}, input, state, output, next_state,
                   [next_cell](const GateSums<T>& sums, std::int32_t sequence, std::int32_t unit) {
                     return lstm_unit(sums, unit, next_cell[sequence * sums.plan.units + unit]);
                   });
}

}  // namespace trefoil::reference::typed
