// 8-bit sums, differences and PReLU at the scales that networks have. They stay in 16-bit lanes for longer than the
// general kernels do, and skip the steps that those scales make needless. The results are the same.
#include "cpu/kernels/families.h"
#include "cpu/kernels/lanes.h"
#include "linear_sum.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

struct Scaler {
  explicit Scaler(Multiplier factor) : mantissa(vdupq_n_s32(factor.mantissa)), exponent(vdupq_n_s32(factor.exponent)) {}

  template <Rounding kRounding = Rounding::Signed>
  TREFOIL_INLINE int32x4_t shrink(int32x4_t x) const {
    return Neon::shrink<kRounding>(x, mantissa, exponent);
  }

  int32x4_t mantissa;
  int32x4_t exponent;
};

bool is_half(Multiplier factor) { return factor.mantissa == 1 << 30 && factor.exponent == 0; }

/// The input with the larger scale comes first. Its factor is exactly 1/2, which is a shift.
template <Function kFunction>
class Sum {
 public:
  static bool suits(const ElementParameters& p) {
    const Multiplier other = p.input_factors[swaps(p) ? 0 : 1];
    // The last condition keeps results within 16 bits.
    return p.headroom == 20 && is_half(p.input_factors[swaps(p) ? 1 : 0]) && (is_half(other) || other.exponent < 0) &&
           p.factor.exponent <= -14;
  }
  static bool swaps(const ElementParameters& p) { return !is_half(p.input_factors[0]); }

  explicit Sum(const ElementParameters& p)
      : second_(with_shift(p.input_factors[swaps(p) ? 0 : 1])),
        result_(p.factor),
        sign_(vdupq_n_s32(swaps(p) ? 1 : -1)) {}

  TREFOIL_INLINE int16x8_t operator()(int16x8_t first, int16x8_t second) const {
    const auto add = [&](int16x4_t a, int16x4_t b) {
      const int32x4_t scaled = second_.shrink(vshll_n_s16(b, 16));
      return result_.shrink(kFunction == Function::Add ? vmlal_n_s16(scaled, a, 1 << 12)
                                                       : vmlsl_n_s16(scaled, a, 1 << 12) * sign_);
    };
    // With the shifts above, these make the 20 bits of headroom, less one for the first input.
    first = vshlq_n_s16(first, 7);
    second = vshlq_n_s16(second, 4);
    return Neon::narrow(add(vget_low_s16(first), vget_low_s16(second)),
                        add(vget_high_s16(first), vget_high_s16(second)));
  }

 private:
  // Multiplying by just under 1 leaves numbers of this size as they are.
  static Multiplier with_shift(Multiplier factor) { return is_half(factor) ? Multiplier{INT32_MAX, -1} : factor; }

  Scaler second_;
  Scaler result_;
  int32x4_t sign_;  ///< turns the second input less the first into the difference that was asked for
};

class PRelu {
 public:
  static bool suits(const ElementParameters& p) { return p.factor.exponent <= 7 && p.negative_factor.exponent < 0; }
  static bool swaps(const ElementParameters& /*p*/) { return false; }

  explicit PRelu(const ElementParameters& p)
      : positive_({p.factor.mantissa, lesser(p.factor.exponent, 0)}),
        negative_(p.negative_factor),
        gain_(vdup_n_s16(static_cast<std::int16_t>(1 << greater(p.factor.exponent, 0)))) {}

  TREFOIL_INLINE int16x8_t operator()(int16x8_t x, int16x8_t slope) const {
    const auto kept = [&](int16x4_t half) { return positive_.shrink<Rounding::Rectified>(vmull_s16(half, gain_)); };
    const int16x8_t sloped = Neon::narrow(negative_.shrink(vmull_s16(vget_low_s16(x), vget_low_s16(slope))),
                                          negative_.shrink(vmull_s16(vget_high_s16(x), vget_high_s16(slope))));
    return x < 0 ? sloped : Neon::narrow(kept(vget_low_s16(x)), kept(vget_high_s16(x)));
  }

 private:
  Scaler positive_;
  Scaler negative_;
  int16x4_t gain_;
};

constexpr size_t kBlock = 16;

template <class T>
TREFOIL_INLINE int16x8_t centred(const Byte* from, T zero_point) {
  if constexpr (std::is_signed_v<T>) return vsubl_s8(read<int8x8_t>(from), vdup_n_s8(zero_point));
  return vreinterpretq_s16_u16(vsubl_u8(read<uint8x8_t>(from), vdup_n_u8(zero_point)));
}

template <class T, class Operation>
[[gnu::noinline, gnu::flatten]] void combine_blocks(const ElementParameters& p, const Byte* const* inputs, Byte* output,
                                                    size_t count) {
  const Operation operation(p);
  const OutputStage stage = p.stage;
  const size_t first = Operation::swaps(p) ? 1 : 0;
  const Byte* a = inputs[first];
  const Byte* b = inputs[1 - first];
  const auto a_zero = static_cast<T>(p.zero_points[first]);
  const auto b_zero = static_cast<T>(p.zero_points[1 - first]);
  for (size_t at = 0; at < count; at += kBlock) {
    const int16x8_t low = operation(centred(a + at, a_zero), centred(b + at, b_zero));
    const int16x8_t high = operation(centred(a + at + 8, a_zero), centred(b + at + 8, b_zero));
    Neon::store_shorts<T>(output + at, low, high, stage);
  }
}

template <class T, class Operation>
[[gnu::noinline]] void combine(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  in_blocks<kBlock, 2, 1, 1>(inputs, output, count, [&](const Byte* const* from, Byte* to, size_t whole) {
    combine_blocks<T, Operation>(p, from, to, whole);
  });
}

template <class T, class Operation>
constexpr ElementKernel kernel(Function function, decltype(ElementKernel::run) run = combine<T, Operation>) {
  return {"neon_narrow", function, kTypeOf<T>, kTypeOf<T>, run, Operation::suits};
}

template <class T, Function kFunction>
constexpr ElementKernel kSum = kernel<T, Sum<kFunction>>(kFunction,
                                                         linear_sum<T, kFunction, combine<T, Sum<kFunction>>>);
constexpr ElementKernel kAdd[] = {kSum<std::int8_t, Function::Add>, kSum<std::uint8_t, Function::Add>};
constexpr ElementKernel kSubtract[] = {kSum<std::int8_t, Function::Subtract>, kSum<std::uint8_t, Function::Subtract>};
constexpr ElementKernel kPRelu[] = {kernel<std::int8_t, PRelu>(Function::PRelu),
                                    kernel<std::uint8_t, PRelu>(Function::PRelu)};

}  // namespace

constexpr Family<ElementKernel> kByteAdditions = family_of<kAdd>();
constexpr Family<ElementKernel> kByteSubtractions = family_of<kSubtract>();
constexpr Family<ElementKernel> kBytePRelus = family_of<kPRelu>();

}  // namespace trefoil::simd
