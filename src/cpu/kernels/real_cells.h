// What follows the products in an RNN, a GRU, an LSTM and an SVDF, in F32.
#pragma once

#include "cpu/kernels/exponential.h"
#include "cpu/kernels/recurrent_signatures.h"

namespace trefoil::simd {
namespace {

template <class V>
class RealCells {
 public:
  static constexpr CellKernels kernels(const char* name) {
    return {name, DataType::F32, Real::kLanes, rnn, gru, sum_gates, update_cell, emit, filter, nullptr};
  }

 private:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kBytes = sizeof(Vector);

  TREFOIL_INLINE static Vector tanh(Vector x) {
    const Vector excess = Exponential<V>((x < 0 ? x : -x) * 2.0F).minus_one();
    const Vector negative = excess / (excess + 2.0F);
    return x < 0 ? negative : 0.0F - negative;
  }

  TREFOIL_INLINE static Vector total(const CellTask& task, size_t index) {
    return Real::load(task.input_sums + index * kBytes) + Real::load(task.state_sums + index * kBytes);
  }
  TREFOIL_INLINE static Vector gate(const CellTask& task, size_t index, size_t block) {
    return Real::load(task.gates + index * task.gate_stride + block * kBytes);
  }
  TREFOIL_INLINE static Vector finish(const CellTask& task, Vector x) {
    return Real::clamp(x, Real::splat(task.stage.lower), Real::splat(task.stage.upper));
  }

  static void rnn(const CellTask& task) {
    for (size_t block = 0; block < task.blocks; ++block) {
      const Vector sum = total(task, block);
      Real::store(task.hidden + block * kBytes, task.parameters->is_linear ? finish(task, sum) : tanh(sum));
    }
  }

  static void gru(const CellTask& task) {
    for (size_t block = 0; block < task.blocks; ++block) {
      const Vector update = logistic<V>(total(task, 3 * block));
      const Vector reset = logistic<V>(total(task, 3 * block + 1));
      const size_t third = (3 * block + 2) * kBytes;
      const Vector candidate = tanh(Real::load(task.input_sums + third) + reset * Real::load(task.state_sums + third));
      Byte* state = task.hidden + block * kBytes;
      Real::store(state, update * Real::load(state) + (1.0F - update) * candidate);
    }
  }

  static void sum_gates(const CellTask& shared_task) {
    const CellTask task = shared_task;
    const size_t gates = task.parameters->gates;
    for (size_t index = 0; index < gates; ++index) {
      for (size_t block = 0; block < task.blocks; ++block) {
        Real::store(task.gates + index * task.gate_stride + block * kBytes, total(task, block * gates + index));
      }
    }
  }

  static void update_cell(const CellTask& task) {
    const size_t gates = task.parameters->gates;
    const Vector clip = Real::splat(task.parameters->cell_clip > 0 ? task.parameters->cell_clip : __builtin_inff());
    for (size_t block = 0; block < task.blocks; ++block) {
      const Vector forget = logistic<V>(gate(task, gates - 3, block));
      const Vector admit = gates == 4 ? logistic<V>(gate(task, 0, block)) : 1.0F - forget;
      Byte* cell = task.cell + block * kBytes;
      Real::store(cell,
                  Real::clamp(forget * Real::load(cell) + admit * tanh(gate(task, gates - 2, block)), -clip, clip));
    }
  }

  static void emit(const CellTask& task) {
    for (size_t block = 0; block < task.blocks; ++block) {
      const Vector shown = logistic<V>(gate(task, task.parameters->gates - 1, block));
      Real::store(task.hidden + block * kBytes, finish(task, shown * tanh(Real::load(task.cell + block * kBytes))));
    }
  }

  static void filter(const Byte* weights, const Byte* memory, size_t length, size_t count, Byte* sums) {
    const size_t bytes = length * sizeof(float);
    for (size_t i = 0; i < count; ++i, weights += bytes, memory += bytes, sums += sizeof(float)) {
      Vector lanes{};
      size_t at = 0;
      for (; at + kBytes <= bytes; at += kBytes) {
        lanes = Real::multiply_add(lanes, Real::load(weights + at), Real::load(memory + at));
      }
      float sum = across_lanes<V>(lanes, [](Vector a, Vector b) { return a + b; })[0];
      for (; at < bytes; at += sizeof(float)) sum += read<float>(weights + at) * read<float>(memory + at);
      write(sums, read<float>(sums) + sum);
    }
  }
};

}  // namespace
}  // namespace trefoil::simd
