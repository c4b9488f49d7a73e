// What follows the products in an RNN, a GRU, an LSTM and an SVDF, in int8, to the bit of the reference.
//
// Every value in reference/gate_functions.h fits 16 bits, so the gates run on int16 lanes. An instruction set supplies
// them as S:
//
//   Vector                     the lanes, and V, whose two vectors of int32 hold as many
//   product(a, b)              a * b / 2^15, with ties rounded up
//   saturating_add(a, b)
//   load_wide(from)            as a Wide, whose lanes may lie in any order
//   multiply_wide(a, b)        likewise
//   narrow(wide)               saturating, and back in order
//   load_bytes, store_bytes    from and to int8, for values within its range
//   multiply_pairs(a, b)       of eight int16 each, in memory, as four sums that may wrap
#pragma once

#include "cpu/kernels/basics.h"
#include "cpu/kernels/recurrent_signatures.h"

namespace trefoil::simd {
namespace {

template <class V>
struct Wide {
  typename V::Ints low;
  typename V::Ints high;
};

using FourSums = VectorOf<std::uint32_t, 16>::Type;

template <class S>
class IntegerCells {
 public:
  static constexpr CellKernels kernels(const char* name) {
    return {name, DataType::QASYMM8_SIGNED, kLanes, rnn, gru, sum_gates, update_cell, emit, filter, rescale};
  }

 private:
  using V = typename S::V;
  using Shorts = typename S::Vector;
  using Ints = typename V::Ints;
  using Factor = typename V::template Factor<Rounding::General>;
  static constexpr size_t kBytes = sizeof(Shorts);
  static constexpr size_t kLanes = kBytes / 2;

  TREFOIL_INLINE static Shorts splat(std::int32_t value) { return Shorts{} + static_cast<std::int16_t>(value); }
  TREFOIL_INLINE static Shorts clamp(Shorts x, std::int32_t least, std::int32_t most) {
    return lesser(greater(x, splat(least)), splat(most));
  }
  TREFOIL_INLINE static Ints clamp(Ints x, std::int32_t least, std::int32_t most) {
    return lesser(greater(x, Ints{} + least), Ints{} + most);
  }
  TREFOIL_INLINE static Ints gate_shift(Ints x, int shift) { return (x + (1 << (shift - 1)) + (x >> 31)) >> shift; }
  TREFOIL_INLINE static Wide<V> widen(Shorts x) { return S::multiply_wide(x, splat(1)); }

  template <class Function, class... Wides>
  TREFOIL_INLINE static Shorts narrowed(Function function, Wides... wides) {
    return S::narrow({function(wides.low...), function(wides.high...)});
  }

  /// gate_reciprocal(gate_decay(|x|)), and anything for an x of 0.
  TREFOIL_INLINE static Shorts reciprocal_of_decay(Shorts x, int fraction_bits) {
    // |x| - 1, which unlike |x| always fits.
    const Shorts below = (x ^ (x >> 15)) + (x > 0);
    const Shorts quarters = below >> splat(fraction_bits - 2);
    const Shorts rest = ((below & splat((1 << (fraction_bits - 2)) - 1)) + splat(1)) * splat(1 << (15 - fraction_bits));
    const Shorts d = splat(1 << 12) - rest;
    const Shorts square = S::product(d, d);
    const Shorts higher = ((S::product(square, square) + splat(2)) >> 2) + S::product(square, d);
    const Shorts twice = S::product(higher, splat(10923)) + square;
    const Shorts series = d + ((twice + splat(1) + (twice >> 15)) >> 1);
    Shorts decay = S::saturating_add(splat(28918), S::product(splat(28918), series));
    constexpr std::int16_t kAtPowersOfTwo[] = {25520, 19875, 12055, 4435, 600, 11};
    TREFOIL_UNROLL
    for (int bit = 0; bit < 6; ++bit) {
      decay = (quarters & splat(1 << bit)) == 0 ? decay : S::product(decay, splat(kAtPowersOfTwo[bit]));
    }
    decay &= quarters < splat(64);

    const Shorts divisor = (decay >> 1) + splat(1 << 14);
    Shorts estimate = splat(23130) + S::product(divisor, splat(-15420));
    TREFOIL_UNROLL
    for (int round = 0; round < 3; ++round) {
      estimate += splat(4) * S::product(estimate, splat(1 << 13) - S::product(divisor, estimate));
    }
    return estimate;
  }

  TREFOIL_INLINE static Shorts logistic(Shorts x) {
    const Shorts half = reciprocal_of_decay(x, 12);
    const Shorts upper = S::saturating_add(half, half);
    return x == 0 ? splat(1 << 14) : x < 0 ? splat(INT16_MAX) - upper : upper;
  }

  TREFOIL_INLINE static Shorts tanh(Shorts x, int fraction_bits = 12) {
    const Shorts half = (reciprocal_of_decay(x, fraction_bits - 1) - splat(1 << 13)) * splat(2);
    const Shorts upper = S::saturating_add(half, half);
    return x == 0 ? Shorts{} : x < 0 ? -upper : upper;
  }

  /// The input's part saturates first. Beyond 17 bits the state's decides alone, so it can stop there and not overflow.
  TREFOIL_INLINE static Ints add_parts(Ints of_input, Ints of_state) {
    return clamp(of_input, INT16_MIN, INT16_MAX) + clamp(of_state, -(1 << 16), 1 << 16);
  }

  TREFOIL_INLINE static Wide<V> load_sums(const Byte* sums, size_t index) {
    return S::load_wide(sums + index * sizeof(Wide<V>));
  }
  TREFOIL_INLINE static Shorts gate(const CellTask& task, size_t index, size_t block) {
    return read<Shorts>(task.gates + index * task.gate_stride + block * kBytes);
  }
  TREFOIL_INLINE static void finish(const CellTask& task, size_t block, Shorts x) {
    const OutputStage& stage = task.stage;
    S::store_bytes(task.hidden + block * kLanes,
                   clamp(x, stage.min - stage.zero_point, stage.max - stage.zero_point) + splat(stage.zero_point));
  }

  [[gnu::noinline, gnu::flatten]] static void sum_first_gates(const CellTask& shared_task, size_t count) {
    const CellTask task = shared_task;
    const size_t gates = task.parameters->gates;
    for (size_t index = 0; index < count; ++index) {
      const Factor of_input(task.parameters->input_factors[index]);
      const Factor of_state(task.parameters->state_factors[index]);
      const auto total = [&](Ints input, Ints state) { return add_parts(of_input(input), of_state(state)); };
      for (size_t block = 0; block < task.blocks; ++block) {
        const size_t at = block * gates + index;
        write(task.gates + index * task.gate_stride + block * kBytes,
              narrowed(total, load_sums(task.input_sums, at), load_sums(task.state_sums, at)));
      }
    }
  }

  static void sum_gates(const CellTask& task) { sum_first_gates(task, task.parameters->gates); }

  [[gnu::flatten]] static void rnn(const CellTask& task) {
    sum_gates(task);
    const Factor factor(task.parameters->factor);
    for (size_t block = 0; block < task.blocks; ++block) {
      finish(task, block, narrowed(factor, widen(tanh(gate(task, 0, block)))));
    }
  }

  [[gnu::flatten]] static void gru(const CellTask& task) {
    sum_first_gates(task, 2);
    const Factor of_input(task.parameters->input_factors[2]);
    const Factor of_state(task.parameters->state_factors[2]);
    const Factor factor(task.parameters->factor);
    const auto recall = [&](Ints input, Ints state, Ints reset) {
      return add_parts(of_input(input), V::high_product(of_state(state), reset << 16));
    };
    // What is added saturates any byte long before it reaches the bounds that keep the sum from overflowing.
    const auto blend = [&](Ints kept, Ints candidate, Ints withheld) {
      return gate_shift(kept + clamp(factor(candidate * (1 << 15) - withheld), -(1 << 29), 1 << 29), 15);
    };
    for (size_t block = 0; block < task.blocks; ++block) {
      const Shorts update = logistic(gate(task, 0, block));
      const Shorts candidate =
          tanh(narrowed(recall, load_sums(task.input_sums, 3 * block + 2), load_sums(task.state_sums, 3 * block + 2),
                        widen(logistic(gate(task, 1, block)))));
      const Shorts state = S::load_bytes(task.hidden + block * kLanes) - splat(task.stage.zero_point);
      finish(task, block,
             narrowed(blend, S::multiply_wide(update, state), widen(candidate), S::multiply_wide(update, candidate)));
    }
  }

  [[gnu::flatten]] static void update_cell(const CellTask& task) {
    const size_t gates = task.parameters->gates;
    const std::int32_t limit = task.parameters->cell_limit;
    const int shift = 30 - task.parameters->cell_fraction_bits;
    const auto blend = [&](Ints kept, Ints added) { return gate_shift(kept, 15) + gate_shift(added, shift); };
    for (size_t block = 0; block < task.blocks; ++block) {
      const Shorts forget = logistic(gate(task, gates - 3, block));
      const Shorts admit = gates == 4 ? logistic(gate(task, 0, block)) : splat(INT16_MAX) - forget;
      Byte* cell = task.cell + block * kBytes;
      const Shorts next = narrowed(blend, S::multiply_wide(forget, read<Shorts>(cell)),
                                   S::multiply_wide(admit, tanh(gate(task, gates - 2, block))));
      write(cell, limit > 0 ? clamp(next, -limit, limit) : next);
    }
  }

  [[gnu::flatten]] static void emit(const CellTask& task) {
    const Factor factor(task.parameters->factor);
    const int fraction_bits = task.parameters->cell_fraction_bits;
    for (size_t block = 0; block < task.blocks; ++block) {
      const Shorts shown = logistic(gate(task, task.parameters->gates - 1, block));
      const Shorts cell = tanh(read<Shorts>(task.cell + block * kBytes), fraction_bits);
      finish(task, block, narrowed(factor, S::multiply_wide(shown, cell)));
    }
  }

  static void filter(const Byte* weights, const Byte* memory, size_t length, size_t count, Byte* sums) {
    const size_t bytes = length * sizeof(std::int16_t);
    for (size_t i = 0; i < count; ++i, weights += bytes, memory += bytes, sums += kSumBytes) {
      FourSums lanes{};
      size_t at = 0;
      for (; at + 16 <= bytes; at += 16) lanes += S::multiply_pairs(weights + at, memory + at);
      lanes += FourSums{lanes[2], lanes[3], lanes[0], lanes[1]};
      std::uint32_t sum = lanes[0] + lanes[1];
      for (; at < bytes; at += 2) sum += read<std::int16_t>(weights + at) * read<std::int16_t>(memory + at);
      write(sums, read<std::uint32_t>(sums) + sum);
    }
  }

  static constexpr size_t size_of(DataType type) {
    return type == DataType::S32 ? 4 : type == DataType::S16 || type == DataType::QSYMM16 ? 2 : 1;
  }

  /// One loop serves all sixteen pairs of types, as its branches cost little beside R.
  [[gnu::noinline]] static void rescale_vectors(const RescaleTask& shared_task, const Byte* input, Byte* output,
                                                size_t count) {
    const RescaleTask task = shared_task;
    const size_t input_size = size_of(task.input_type);
    const size_t output_size = size_of(task.output_type);
    const Factor factor(task.factor);
    const std::int64_t zero_point = task.stage.zero_point;
    const auto least = static_cast<std::int32_t>(greater<std::int64_t>(task.stage.min - zero_point, INT32_MIN));
    const auto most = static_cast<std::int32_t>(lesser<std::int64_t>(task.stage.max - zero_point, INT32_MAX));
    for (size_t i = 0; i < count; i += V::kLanes, input += V::kLanes * input_size, output += V::kLanes * output_size) {
      Ints x;
      if (input_size == 4) {
        x = read<Ints>(input);
      } else if (input_size == 2) {
        x = V::template load<std::int16_t>(input);
      } else if (task.input_type == DataType::QASYMM8) {
        x = V::template load<std::uint8_t>(input);
      } else {
        x = V::template load<std::int8_t>(input);
      }
      x = clamp(factor(x - task.zero_point), least, most) + task.stage.zero_point;
      if (output_size == 4) {
        write(output, x);
      } else if (output_size == 2) {
        V::template store<std::int16_t>(output, x);
      } else if (task.output_type == DataType::QASYMM8) {
        V::template store<std::uint8_t>(output, x);
      } else {
        V::template store<std::int8_t>(output, x);
      }
    }
  }

  static void rescale(const RescaleTask& task) {
    const size_t rest = task.count % V::kLanes;
    const size_t body = task.count - rest;
    rescale_vectors(task, task.input, task.output, body);
    if (rest == 0) return;
    alignas(Ints) Byte last[sizeof(Ints)] = {};
    std::memcpy(last, task.input + body * size_of(task.input_type), rest * size_of(task.input_type));
    rescale_vectors(task, last, last, V::kLanes);
    std::memcpy(task.output + body * size_of(task.output_type), last, rest * size_of(task.output_type));
  }
};

}  // namespace
}  // namespace trefoil::simd
