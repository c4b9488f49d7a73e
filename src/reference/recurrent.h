// RNN, GRU and LSTM, for float and std::int8_t. They need no tables and no scratch memory, as each step reads the state
// from the output of the step before. So a next state or cell may be the current one; the output overlaps nothing.
#pragma once

#include <algorithm>
#include <cmath>

#include "ops/recurrent_plans.h"
#include "reference/dot.h"
#include "reference/gate_functions.h"

namespace trefoil::reference::typed {

/// An element at a time. newlib's memcpy makes unaligned accesses for odd lengths, which fault in some
/// microcontrollers' RAM.
template <class T>
void copy_state(const T* from, std::int32_t count, T* to) {
  for (std::int32_t i = 0; i < count; ++i) static_cast<volatile T*>(to)[i] = from[i];
}

/// What the gates read during one step of one sequence. Integer sums come out with 12 fraction bits.
template <class T>
struct GateSums {
  const RecurrentPlan& plan;
  const T* weights;
  const T* recurrent_weights;
  const SumOf<T>* bias;
  const T* input = nullptr;
  const T* state = nullptr;

  // Inlined into every gate, these would take too much of a small core's stack.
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
  [[gnu::noinline]] static std::int32_t scaled(std::int32_t sum, Multiplier factor) { return rescale(sum, factor); }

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

/// From the sums of the gates. That of the input gate is ignored if there is none.
inline float lstm_cell(const RecurrentPlan& plan, float admit_sum, float forget_sum, float candidate_sum, float cell) {
  const float forget = real_logistic(forget_sum);
  const float admit = plan.gates == 4 ? real_logistic(admit_sum) : 1 - forget;
  const float next = forget * cell + admit * std::tanh(candidate_sum);
  return plan.cell_clip > 0 ? std::clamp(next, -plan.cell_clip, plan.cell_clip) : next;
}

/// From the gates themselves.
inline std::int16_t next_lstm_cell(const RecurrentPlan& plan, std::int32_t admit, std::int32_t forget,
                                   std::int32_t candidate, std::int16_t cell) {
  const std::int32_t added = gate_shift(admit * candidate, 30 - plan.cell_fraction_bits);
  const std::int32_t next = saturate16(gate_shift(forget * cell, 15) + added);
  return static_cast<std::int16_t>(plan.cell_limit > 0 ? std::clamp(next, -plan.cell_limit, plan.cell_limit) : next);
}

inline std::int16_t lstm_cell(const RecurrentPlan& plan, std::int32_t admit_sum, std::int32_t forget_sum,
                              std::int32_t candidate_sum, std::int16_t cell) {
  const std::int32_t forget = gate_logistic(forget_sum);
  const std::int32_t admit = plan.gates == 4 ? gate_logistic(admit_sum) : kGateOne - forget;
  return next_lstm_cell(plan, admit, forget, gate_tanh(candidate_sum), cell);
}

/// From the sum of the output gate, and before the output stage.
inline float lstm_result(const RecurrentPlan& /*plan*/, float sum, float cell) {
  return real_logistic(sum) * std::tanh(cell);
}

inline std::int32_t lstm_result(const RecurrentPlan& plan, std::int32_t sum, std::int16_t cell) {
  return rescale(gate_logistic(sum) * gate_tanh(cell, plan.cell_fraction_bits), plan.factor);
}

template <class T>
SumOf<T> lstm_unit(const GateSums<T>& sums, std::int32_t unit, MemoryOf<T>& cell) {
  const RecurrentPlan& plan = sums.plan;
  const SumOf<T> admit = plan.gates == 4 ? sums.total(0, unit) : 0;
  cell = lstm_cell(plan, admit, sums.total(plan.gates - 3, unit), sums.total(plan.gates - 2, unit), cell);
  return plan.stage.finish(lstm_result(plan, sums.total(plan.gates - 1, unit), cell));
}

/// Of the input and the output.
constexpr std::int32_t sequence_row(const RecurrentPlan& plan, std::int32_t sequence, std::int32_t step) {
  return plan.time_major ? step * plan.batch + sequence : sequence * plan.steps + step;
}

/// Takes each unit's new state from compute(sums, sequence, unit).
template <class T, class Compute>
void run_sequences(GateSums<T> sums, const T* input, const T* state, T* output, T* next_state, Compute compute) {
  const RecurrentPlan& plan = sums.plan;
  for (std::int32_t sequence = 0; sequence < plan.batch; ++sequence) {
    sums.state = state + sequence * plan.units;
    for (std::int32_t step = 0; step < plan.steps; ++step) {
      const std::int32_t row = sequence_row(plan, sequence, step);
      T* result = output + row * plan.units;
      sums.input = input + row * plan.depth;
      for (std::int32_t unit = 0; unit < plan.units; ++unit) {
        result[unit] = static_cast<T>(compute(sums, sequence, unit));
      }
      sums.state = result;
    }
    copy_state(sums.state, plan.units, next_state + sequence * plan.units);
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
  if (next_cell != cell) copy_state(cell, plan.batch * plan.units, next_cell);
  run_sequences<T>({plan, weights, recurrent_weights, bias}, input, state, output, next_state,
                   [next_cell](const GateSums<T>& sums, std::int32_t sequence, std::int32_t unit) {
                     return lstm_unit(sums, unit, next_cell[sequence * sums.plan.units + unit]);
                   });
}

}  // namespace trefoil::reference::typed
