// 8-bit addition and subtraction, with two multiplies where TFLite's three roundings take six that are twice as wide.
//
// Those roundings are so fine that together they are almost one: round(a * p + b * q). This computes that in fixed
// point. Its result can differ only if it lies very near a half, and the rare block in which one does is done again by
// the general kernel. So the bytes are the same.
#pragma once

#include "cpu/kernels/binary.h"

namespace trefoil::simd {
namespace {

/// The factor of one input, with so many fraction bits.
inline std::int64_t joint_factor(const ElementParameters& p, size_t input, int bits) {
  const std::int64_t product = std::int64_t{p.input_factors[input].mantissa} * p.factor.mantissa;
  const int shift = 62 - bits - p.headroom - p.input_factors[input].exponent - p.factor.exponent;
  return shift > 62 ? 0 : ((product >> (shift - 1)) + 1) >> 1;
}

/// As many as keep a sum within 32 bits, and TFLite's steps within 16 units. A ReLU after the sum often leaves the
/// output a finer scale than the inputs have, and then there are fewer.
inline int fraction_bits(const ElementParameters& p) {
  const int bits = lesser(21, 4 - p.factor.exponent);
  return joint_factor(p, 0, bits) + joint_factor(p, 1, bits) < 1 << 23 ? bits : bits - 1;
}

// With fewer bits, most blocks would be in doubt.
inline bool suits_linear_sum(const ElementParameters& p) {
  return p.headroom == 20 && p.input_factors[0].exponent <= 0 && p.input_factors[1].exponent <= 0 &&
         p.factor.exponent <= -14;
}

template <class V, class T, Function kFunction>
class LinearSum {
 public:
  explicit LinearSum(const ElementParameters& p)
      : bits_(fraction_bits(p)),
        a_factor_(joint_factor(p, 0, bits_)),
        b_factor_(joint_factor(p, 1, bits_) * (kFunction == Function::Add ? 1 : -1)),
        start_((1U << (bits_ - 1)) + kMargin - a_factor_ * p.zero_points[0] - b_factor_ * p.zero_points[1]),
        stage_(p.stage) {}

  static void run(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
    const LinearSum sum(p);
    in_blocks<kBlock, 2, 1, 1>(inputs, output, count, [&](const Byte* const* from, Byte* to, size_t whole) {
      if (p.second_is_uniform) return sum.add_number(p, from[0], from[1], to, whole);
      for (size_t at = 0;; at += kBlock) {
        at = sum.template add<Second::Varies>(from[0], from[1], to, at, whole);
        if (at >= whole) break;
        add_exactly(p, from[0] + at, from[1] + at, to + at, kBlock);
      }
    });
  }

 private:
  using Ints = typename V::Ints;
  using Unsigned = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;
  enum class Second { Varies, Uniform, UniformAndSafe };

  static constexpr size_t kBlock = 4 * V::kLanes;
  // Each factor is off by half a unit, times 255. Each of TFLite's steps is off by one of its own, worth 16 at most.
  static constexpr std::uint32_t kMargin = 320;

  static void add_exactly(const ElementParameters& p, const Byte* a, const Byte* b, Byte* output, size_t count) {
    const Byte* const inputs[] = {a, b};
    quantized_binary<V, T, kFunction>(p, inputs, output, count);
  }

  /// Returns where it stopped, which is before `count` if a block is in doubt.
  template <Second kSecond>
  [[gnu::noinline, gnu::flatten]] size_t add(const Byte* a, const Byte* b, Byte* output, size_t at,
                                             size_t count) const {
    const LinearSum self = *this;  // No store can alias a copy, so its fields stay in registers.
    const std::uint32_t start = start_ + (kSecond == Second::Varies ? 0 : b_factor_ * read<T>(b));
    const Ints bits = Ints{} + bits_;
    const auto whole_bits = reinterpret_cast<Unsigned>(32 - bits);
    for (; at < count; at += kBlock) {
      Ints results[4];
      Unsigned least_fraction = ~Unsigned{};
      TREFOIL_UNROLL
      for (size_t v = 0; v < 4; ++v) {
        const auto load = [&](const Byte* from) {
          return reinterpret_cast<Unsigned>(V::template load<T>(from + at + v * V::kLanes));
        };
        Unsigned sum = load(a) * self.a_factor_ + start;
        if constexpr (kSecond == Second::Varies) sum += load(b) * self.b_factor_;
        least_fraction = lesser(least_fraction, sum << whole_bits);
        results[v] = reinterpret_cast<Ints>(sum) >> bits;
      }
      const auto is_near_half = least_fraction <= (Unsigned{} + 2 * kMargin) << whole_bits;
      if (kSecond != Second::UniformAndSafe && __builtin_expect(V::any(is_near_half), 0)) break;
      V::template store_block<T>(output + at, results, self.stage_);
    }
    return at;
  }

  // With one number to add, a byte that is in doubt comes again in every few blocks. But there are only 256 sums, so a
  // long run can afford to find out whether they all round the same way.
  void add_number(const ElementParameters& p, const Byte* a, const Byte* b, Byte* output, size_t count) const {
    constexpr size_t kLongRun = 1024;
    size_t at = add<Second::Uniform>(a, b, output, 0, count);
    if (count - at >= kLongRun) {
      Byte all[256], exact[256], fast[256];
      for (size_t i = 0; i < sizeof all; ++i) all[i] = static_cast<Byte>(i);
      add_exactly(p, all, b, exact, sizeof all);
      LinearSum other = *this;
      for (int tries = 0; tries < 2 && at < count; ++tries, other.start_ -= 2 * kMargin + 1) {
        other.add<Second::UniformAndSafe>(all, b, fast, 0, sizeof all);
        if (std::memcmp(fast, exact, sizeof all) == 0) at = other.add<Second::UniformAndSafe>(a, b, output, at, count);
      }
    }
    for (; at < count; at = add<Second::Uniform>(a, b, output, at + kBlock, count)) {
      add_exactly(p, a + at, b + at, output + at, kBlock);
    }
  }

  std::int32_t bits_;
  std::uint32_t a_factor_;
  std::uint32_t b_factor_;
  std::uint32_t start_;
  OutputStage stage_;
};

template <class V, Function kFunction>
constexpr auto linear_sums(const char* name) {
  const auto of = [name](DataType type, decltype(ElementKernel::run) run) {
    return ElementKernel{name, kFunction, type, type, run, suits_linear_sum};
  };
  return kernels_of(of(DataType::QASYMM8_SIGNED, LinearSum<V, std::int8_t, kFunction>::run),
                    of(DataType::QASYMM8, LinearSum<V, std::uint8_t, kFunction>::run));
}

}  // namespace
}  // namespace trefoil::simd
