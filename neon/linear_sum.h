// 8-bit addition and subtraction in 16-bit lanes, with the same bytes as TFLite's three roundings in 32-bit ones.
//
// Those roundings are so fine that together they are almost one: floor(a * p + b * q + c). This computes that by long
// multiplication, with three signed bytes for each of p and q. Its result can differ only if its fraction is nearly
// zero, and the rare block in which one is goes to the kernel that rounds as TFLite does.
#pragma once

#include "vector.h"

namespace trefoil::simd {
namespace {

/// The factors have 21 fraction bits, and so must be under 4. The sum drops its lowest byte, which leaves it and the
/// constant 13.
struct LinearForm {
  std::int8_t digits[2][3];  ///< for each input, the lowest first
  std::int16_t constant[2];
};

/// For inputs that have been made signed by taking `bias` off. False if a 16-bit lane could overflow.
inline bool find_linear_form(const ElementParameters& p, Function function, std::int32_t bias, LinearForm& form) {
  if (p.factor.exponent > -17) return false;
  constexpr int kFine = 40;
  std::int64_t constant = (2 * p.stage.zero_point + 1) * (std::int64_t{1} << (kFine - 1));
  for (size_t i = 0; i < 2; ++i) {
    const int shift = 62 - kFine - p.headroom - p.input_factors[i].exponent - p.factor.exponent;
    std::int64_t factor = std::int64_t{p.input_factors[i].mantissa} * p.factor.mantissa >> lesser(shift, 63);
    if (i == 1 && function == Function::Subtract) factor = -factor;
    constant -= factor * (p.zero_points[i] - bias);
    auto rest = static_cast<std::int32_t>(((factor >> (kFine - 22)) + 1) >> 1);
    for (std::int8_t& digit : form.digits[i]) {
      digit = static_cast<std::int8_t>(rest);
      rest = (rest - digit) >> 8;
    }
    if (rest != 0) return false;
  }
  // In units of the sum, rounding the factors moves it by up to 1/2, and TFLite's roundings by under 1/4. Dropping its
  // lowest byte and the constant's fraction take off less than 1 each. So adding 3 makes it too large, by less than 4.
  const std::int64_t raised = (constant >> (kFine - 13)) + 3;
  const auto low = static_cast<std::int8_t>(raised);
  const std::int64_t high = (raised - low) >> 8;
  form.constant[0] = low;
  form.constant[1] = static_cast<std::int16_t>(high);
  return form.constant[1] == high && form.digits[0][0] + form.digits[1][0] > -255 &&
         form.digits[0][1] + form.digits[1][1] > -255;
}

template <class T>
class LinearSum {
 public:
  static constexpr size_t kBlock = Neon::kRegisters * 2;

  TREFOIL_INLINE LinearSum(const LinearForm& form, const OutputStage& stage)
      : constant_{vdupq_n_s16(form.constant[0]), vdupq_n_s16(form.constant[1])},
        least_(Stored{} + static_cast<T>(stage.min)),
        most_(Stored{} + static_cast<T>(stage.max)) {
    TREFOIL_UNROLL
    for (size_t i = 0; i < 6; ++i) digits_[i / 3][i % 3] = Neon::settled(vdupq_n_s8(form.digits[i / 3][i % 3]));
  }

  /// Writes nothing, and returns false, if a result is in doubt.
  TREFOIL_INLINE bool add_block(const Byte* a, const Byte* b, Byte* output) const {
    Stored results[kBlock / 16];
    uint8x16_t least_fraction = vdupq_n_u8(UINT8_MAX);
    TREFOIL_UNROLL
    for (size_t at = 0; at < kBlock; at += 32) {
      const int8x16_t inputs[2][2] = {{load(a + at), load(a + at + 16)}, {load(b + at), load(b + at + 16)}};
      int16x8_t low[4], middle[4], high[4];
      multiply(inputs, 0, low);
      multiply(inputs, 1, middle);
      for_four([&](size_t i) { middle[i] = Neon::settled(middle[i] + constant_[0]); });
      for_four([&](size_t i) { middle[i] = Neon::settled(vsraq_n_s16(middle[i], low[i], 8)); });
      multiply(inputs, 2, high);
      for_four([&](size_t i) { high[i] = Neon::settled(vsraq_n_s16(high[i], middle[i], 8)); });
      for_four([&](size_t i) { high[i] = Neon::settled(vqaddq_s16(high[i], constant_[1])); });
      TREFOIL_UNROLL
      for (size_t v = 0; v < 2; ++v) {
        // This is under 4 just when the whole fraction is.
        const uint8x16_t fraction = vmaxq_u8(vshlq_n_u8(low_bytes(high + 2 * v), 3), low_bytes(middle + 2 * v));
        least_fraction = vminq_u8(least_fraction, fraction);
        results[at / 16 + v] = lesser(greater(whole_parts(high + 2 * v), least_), most_);
      }
    }
    const uint8x8_t is_near = vqmovn_u16(vreinterpretq_u16_u8(vcltq_u8(least_fraction, vdupq_n_u8(4))));
    if (__builtin_expect(vget_lane_u64(vreinterpret_u64_u8(is_near), 0) != 0, 0)) return false;
    TREFOIL_UNROLL
    for (size_t v = 0; v < kBlock / 16; ++v) write(output + 16 * v, results[v]);
    return true;
  }

 private:
  using Stored = typename VectorOf<T, 16>::Type;

  /// Each step is taken for four vectors in turn, so that an in-order core does not wait for its result.
  template <class Step>
  TREFOIL_INLINE static void for_four(Step step) {
    TREFOIL_UNROLL
    for (size_t i = 0; i < 4; ++i) step(i);
  }

  TREFOIL_INLINE static int8x16_t load(const Byte* from) {
    return std::is_signed_v<T> ? read<int8x16_t>(from) : read<int8x16_t>(from) ^ vdupq_n_s8(INT8_MIN);
  }

  TREFOIL_INLINE void multiply(const int8x16_t (&inputs)[2][2], size_t digit, int16x8_t (&sums)[4]) const {
    const auto half = [](int8x16_t x, size_t i) { return i % 2 == 0 ? vget_low_s8(x) : vget_high_s8(x); };
    for_four(
        [&](size_t i) { sums[i] = Neon::settled(vmull_s8(half(inputs[0][i / 2], i), half(digits_[0][digit], i))); });
    for_four([&](size_t i) {
      sums[i] = Neon::settled(vmlal_s8(sums[i], half(inputs[1][i / 2], i), half(digits_[1][digit], i)));
    });
  }

  TREFOIL_INLINE static uint8x16_t low_bytes(const int16x8_t* pair) {
    return vuzpq_u8(vreinterpretq_u8_s16(pair[0]), vreinterpretq_u8_s16(pair[1])).val[0];
  }

  TREFOIL_INLINE static Stored whole_parts(const int16x8_t* pair) {
    if constexpr (std::is_signed_v<T>) {
      return reinterpret_cast<Stored>(vcombine_s8(vqshrn_n_s16(pair[0], 5), vqshrn_n_s16(pair[1], 5)));
    } else {
      return reinterpret_cast<Stored>(vcombine_u8(vqshrun_n_s16(pair[0], 5), vqshrun_n_s16(pair[1], 5)));
    }
  }

  int8x16_t digits_[2][3];
  int16x8_t constant_[2];
  Stored least_;
  Stored most_;
};

/// Returns where it stopped: before a block that is in doubt, or that is not whole.
template <class T>
[[gnu::noinline, gnu::flatten]] size_t linear_sum_blocks(const LinearForm& form, const OutputStage& stage,
                                                         const Byte* a, const Byte* b, Byte* output, size_t at,
                                                         size_t count) {
  const LinearSum<T> sum(form, stage);
  while (at + sum.kBlock <= count && sum.add_block(a + at, b + at, output + at)) at += sum.kBlock;
  return at;
}

/// For parameters with 20 bits of headroom and input factors under 1, which `kExact` must also accept.
template <class T, Function kFunction, decltype(ElementKernel::run) kExact>
void linear_sum(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  constexpr size_t kBlock = LinearSum<T>::kBlock;
  LinearForm form;
  if (count < 2 * kBlock || !find_linear_form(p, kFunction, std::is_signed_v<T> ? 0 : 128, form)) {
    return kExact(p, inputs, output, count);
  }
  for (size_t at = 0, doubts = 0; at < count; ++doubts) {
    at = linear_sum_blocks<T>(form, p.stage, inputs[0], inputs[1], output, at, count);
    // Scales in a simple ratio give ties in every block, and trying further would only waste time.
    const size_t length = doubts > 2 + at / (4 * kBlock) ? count - at : lesser(kBlock, count - at);
    const Byte* const from[] = {inputs[0] + at, inputs[1] + at};
    kExact(p, from, output + at, length);
    at += length;
  }
}

}  // namespace
}  // namespace trefoil::simd
