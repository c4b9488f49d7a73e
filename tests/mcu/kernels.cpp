// Compares with the reference, on the board, what no model file reaches in the tuned kernels: every input of the gates'
// functions, int8 RNN and GRU cells, and Add2D. Returns which check failed.
#include "micro/kernels/recurrent.h"
#include "micro/kernels/rows.h"

#if defined(__ARM_FEATURE_MVE)
#include "micro/kernels/helium.h"
using Isa = trefoil::micro::Helium;
#elif defined(__ARM_FEATURE_DSP)
#include "micro/kernels/dsp.h"
using Isa = trefoil::micro::Dsp;
#else
#include "micro/kernels/portable.h"
using Isa = trefoil::micro::Portable;
#endif

namespace {

using namespace trefoil;
using namespace trefoil::micro;
namespace typed = reference::typed;
using Kind = RecurrentPlan::Kind;

std::int32_t draw(std::int32_t least, std::int32_t most) {
  static std::uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return least + static_cast<std::int32_t>((state >> 1) % static_cast<std::uint32_t>(most - least + 1));
}

template <class T, std::size_t kCount>
void fill(T (&values)[kCount], std::int32_t least = INT8_MIN, std::int32_t most = INT8_MAX) {
  for (T& value : values) value = static_cast<T>(draw(least, most));
}

/// The C library's memcmp reads words at any address, which the board traps.
template <std::size_t kCount>
bool are_alike(const std::int8_t (&arrays)[2][kCount]) {
  return std::mismatch(arrays[0], arrays[0] + kCount, arrays[1]).first == arrays[0] + kCount;
}

Multiplier draw_factor(std::int32_t exponent) { return {draw(1 << 30, INT32_MAX - 1), exponent}; }

/// Fraction bits of 0 stand for the logistic function.
bool gates_agree(int fraction_bits) {
  for (std::int32_t first = INT16_MIN; first <= INT16_MAX; first += 8) {
    std::int16_t values[8];
    for (int i = 0; i < 8; ++i) values[i] = static_cast<std::int16_t>(first + i);
    fraction_bits == 0 ? Isa::logistic(values, 8) : Isa::tanh(values, 8, fraction_bits);
    for (int i = 0; i < 8; ++i) {
      const std::int32_t x = first + i;
      if (values[i] != (fraction_bits == 0 ? typed::gate_logistic(x) : typed::gate_tanh(x, fraction_bits)))
        return false;
    }
  }
  return true;
}

/// Packs one gate of one block as packing.h describes, and returns the end.
std::int32_t* pack(std::int32_t* to, const std::int8_t* rows, const std::int32_t* bias, std::int32_t count,
                   std::int32_t depth, std::int32_t zero_point, Multiplier factor) {
  constexpr const Layout& kLayout = Isa::kLayout;
  const std::int32_t width = kLayout.channels, whole = whole_steps(kLayout, depth);
  for (std::int32_t row = 0; row < block_rows(count); ++row) {
    const std::int32_t c = row % width;
    std::int32_t sum = 0;
    for (std::int32_t d = 0; d < whole; ++d) {
      const std::int32_t weight = row < count && d < depth ? rows[row * depth + d] : 0;
      const std::int32_t place = (d - d % kLayout.step) * width + kLayout.place(c, d % kLayout.step);
      elements<std::int8_t>(to + kHeaderWords * width)[place] = static_cast<std::int8_t>(weight + kLayout.offset);
      sum += weight;
    }
    to[c] = (row < count && bias != nullptr ? bias[row] : 0) - sum * (zero_point + kLayout.offset);
    to[width + c] = factor.mantissa;
    to[2 * width + c] = factor.exponent;
    if (c == width - 1) to += words_in_group(width, kHeaderWords, whole, 8);
  }
  return to;
}

template <Kind kKind>
bool cells_agree() {
  // The reference copies states with the C library, which needs whole words on this board.
  constexpr std::int32_t kGates = kKind == Kind::Gru ? 3 : 1, kUnits = 20, kDepth = 13, kBatch = 2, kSteps = 5;
  static std::int8_t input[kBatch * kSteps * kDepth], weights[kGates * kUnits * kDepth];
  static std::int8_t recurrent_weights[kGates * kUnits * kUnits], state[kBatch * kUnits];
  alignas(4) static std::int8_t outputs[2][kBatch * kSteps * kUnits], next[2][kBatch * kUnits];
  static std::int32_t bias[2 * kGates * kUnits], packed[2048];
  static std::int32_t scratch[recurrent_scratch_bytes(Isa::kLayout, kDepth, kUnits) / 4];
  fill(input), fill(weights), fill(recurrent_weights), fill(state), fill(bias, -9000, 9000);

  static RecurrentPlan plan;
  plan.kind = kKind;
  plan.type = DataType::QASYMM8_SIGNED;
  plan.batch = kBatch;
  plan.steps = kSteps;
  plan.depth = kDepth;
  plan.units = kUnits;
  plan.gates = kGates;
  plan.time_major = draw(0, 99) < 50;
  plan.input_zero_point = draw(-20, 20);
  for (Multiplier& factor : plan.input_factors) factor = draw_factor(draw(-3, 1));
  for (Multiplier& factor : plan.state_factors) factor = draw_factor(draw(-3, 1));
  plan.factor = draw_factor(-8);
  plan.stage = {0, 0, draw(-9, 9), INT8_MIN, INT8_MAX};

  std::int32_t* to = packed;
  for (std::int32_t first = 0; first < kUnits; first += kUnitsInBlock) {
    const std::int32_t count = std::min(kUnits - first, kUnitsInBlock);
    for (std::int32_t gate = 0, row = first; gate < kGates; ++gate, row += kUnits) {
      to = pack(to, weights + row * kDepth, bias + row, count, kDepth, plan.input_zero_point, plan.input_factors[gate]);
    }
    for (std::int32_t gate = 0, row = first; gate < kGates; ++gate, row += kUnits) {
      to = pack(to, recurrent_weights + row * kUnits, kKind == Kind::Gru ? bias + kGates * kUnits + row : nullptr,
                count, kUnits, plan.stage.zero_point, plan.state_factors[gate]);
    }
  }
  recurrent<Isa, kKind>(plan, input, packed, scratch, state, nullptr, outputs[0], next[0], nullptr);
  (kKind == Kind::Gru ? typed::gru<std::int8_t> : typed::rnn<std::int8_t>)(plan, input, weights, recurrent_weights,
                                                                           bias, state, outputs[1], next[1]);
  return are_alike(outputs) && are_alike(next);
}

bool sloped_sums_agree(BinaryPlan::Negatives negatives) {
  constexpr std::int32_t kRows = 9, kChannels = 37;
  static std::int8_t a[kRows * kChannels], b[kRows * kChannels], slopes[kChannels], outputs[2][kRows * kChannels];
  fill(a), fill(b), fill(slopes);
  static BinaryPlan plan;
  plan.negatives = negatives;
  plan.type = DataType::QASYMM8_SIGNED;
  plan.loop = {};
  plan.loop.append(kRows, {kChannels, kChannels, 0});
  plan.loop.append(kChannels, {1, 1, 1});
  plan.stage = {0, 0, draw(-30, 30), INT8_MIN, draw(100, INT8_MAX)};
  fill(plan.zero_points, -30, 30);
  // Powers of two make many ties.
  const std::int32_t weight = draw(0, 99) < 50 ? 1 << 29 : draw(1 << 29, 1 << 30);
  plan.sum = {{draw(0, 2), 0}, {weight, 1 << 29}, draw(29, 33)};
  plan.negative_sum = {
      {0, 0}, {weight, 1 << 29}, negatives == BinaryPlan::Negatives::Slopes ? draw(34, 38) : draw(29, 33)};
  sloped_add(plan, a, b, slopes, outputs[0]);
  typed::binary(plan, a, b, slopes, outputs[1]);
  return suits_sloped_add(plan) && are_alike(outputs);
}

}  // namespace

int main() {
  // Without vectors, an instruction set calls the reference's functions.
  constexpr bool kHasOwnGates = Isa::kMultipliesRuns;
  for (const int fraction_bits : {0, 9, 10, 11, 12, 13, 14, 15}) {
    if (kHasOwnGates && !gates_agree(fraction_bits)) return 1;
  }
  for (int round = 0; round < 10; ++round) {
    if (!cells_agree<Kind::Rnn>()) return 2;
    if (!cells_agree<Kind::Gru>()) return 3;
    if (!sloped_sums_agree(BinaryPlan::Negatives::Leak)) return 4;
    if (!sloped_sums_agree(BinaryPlan::Negatives::Slopes)) return 5;
  }
  return 0;
}
