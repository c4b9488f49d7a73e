// Element-wise kernels of two or three inputs. src/reference/binary.cpp specifies them.
#pragma once

#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

template <Function kFunction, class Vector>
TREFOIL_INLINE Vector arithmetic(Vector a, Vector b) {
  if constexpr (kFunction == Function::Multiply) return a * b;
  return kFunction == Function::Subtract ? a - b : a + b;
}

template <class Real, Function kFunction, bool kBounded>
class RealBinary {
 public:
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = kFunction == Function::AddPRelu ? 3 : 2;

  explicit RealBinary(const ElementParameters& p)
      : lower_(Real::splat(p.stage.lower)), upper_(Real::splat(p.stage.upper)), leak_(Real::splat(p.slope)) {}

  TREFOIL_INLINE Vector operator()(Vector a, Vector b, Vector slope) const {
    if constexpr (kFunction == Function::PRelu) return Real::template prelu</*kIsPinned=*/true>(a, b);
    if constexpr (kFunction == Function::AddPRelu) return Real::prelu(a + b, slope);
    if constexpr (kFunction == Function::AddLeaky) return Real::prelu(a + b, leak_);
    const Vector result = arithmetic<kFunction>(a, b);
    return kBounded ? Real::clamp(result, lower_, upper_) : result;
  }

 private:
  Vector lower_;
  Vector upper_;
  Vector leak_;
};

template <class V, Function kFunction>
struct WrappingBinary {
  using Ints = typename V::Ints;
  using Unsigned = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;
  static constexpr size_t kInputs = 2;

  explicit WrappingBinary(const ElementParameters& /*p*/) {}
  TREFOIL_INLINE Ints operator()(Ints a, Ints b, Ints /*slope*/) const {
    return reinterpret_cast<Ints>(arithmetic<kFunction>(reinterpret_cast<Unsigned>(a), reinterpret_cast<Unsigned>(b)));
  }
};

template <class V, Function kFunction, Rounding kRounding>
class QuantizedBinary {
 public:
  using Ints = typename V::Ints;
  static constexpr size_t kInputs = 2;

  explicit QuantizedBinary(const ElementParameters& p)
      : a_factor_(p.input_factors[0]),
        b_factor_(p.input_factors[1]),
        factor_(p.factor),
        negative_factor_(p.negative_factor),
        headroom_(p.headroom) {}

  TREFOIL_INLINE Ints operator()(Ints a, Ints b, Ints /*slope*/) const {
    if constexpr (kFunction == Function::Multiply) {
      return factor_(a * b);
    } else if constexpr (kFunction == Function::PRelu) {
      return a < 0 ? negative_factor_(a * b) : factor_(a);
    } else {
      a = a_factor_(V::shift_left(a, headroom_));
      b = b_factor_(V::shift_left(b, headroom_));
      return factor_(kRounding == Rounding::General ? V::saturating_add(a, kFunction == Function::Add ? b : -b)
                                                    : arithmetic<kFunction>(a, b));
    }
  }

 private:
  typename V::template Factor<kRounding> a_factor_;
  typename V::template Factor<kRounding> b_factor_;
  typename V::template Factor<kRounding> factor_;
  typename V::template Factor<kRounding> negative_factor_;
  int headroom_;
};

/// A WeightedSum in 32-bit lanes.
template <class V>
class WeightedLanes {
 public:
  using Ints = typename V::Ints;
  /// high * 2^31 + low, where low is not negative.
  struct Total {
    Ints high;
    Ints low;
  };

  explicit WeightedLanes(const WeightedSum& sum)
      : lifts_{sum.lifts[0], sum.lifts[1]},
        weights_{Ints{} + sum.weights[0], Ints{} + sum.weights[1]},
        high_left_(greater(32 - sum.shift, 0)),
        high_right_(greater(sum.shift - 32, 0)),
        low_right_(lesser(sum.shift - 1, 31)),
        most_high_(Ints{} + (INT32_MAX >> high_left_)) {}

  TREFOIL_INLINE Total total(Ints a, Ints b) const {
    a = V::shift_left(a, lifts_[0]);
    b = V::shift_left(b, lifts_[1]);
    const Ints high = V::high_product(a, weights_[0]) + V::high_product(b, weights_[1]);
    // What rounding took from the two high products fits in an int32, so products that wrap recover it.
    const Unsigned rest = bits(a) * bits(weights_[0]) + bits(b) * bits(weights_[1]) - (bits(high) << 31);
    return carried(high, reinterpret_cast<Ints>(rest));
  }

  TREFOIL_INLINE Ints rounded_ties_up(Total total) const {
    const Ints high = lesser(greater(total.high, ~most_high_), most_high_);
    const Ints halves = (V::shift_left(high, high_left_) | total.low >> low_right_) >> high_right_;
    return halves - (halves >> 1);
  }
  TREFOIL_INLINE Ints rounded(Total total) const {
    return rounded_ties_up(carried(total.high, total.low + (total.high >> 31)));
  }

 private:
  using Unsigned = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;

  TREFOIL_INLINE static Unsigned bits(Ints x) { return reinterpret_cast<Unsigned>(x); }
  TREFOIL_INLINE static Total carried(Ints high, Ints rest) { return {high + (rest >> 31), rest & INT32_MAX}; }

  int lifts_[2];
  Ints weights_[2];
  int high_left_;
  int high_right_;
  int low_right_;
  Ints most_high_;
};

template <class V, Function kFunction>
class SlopedSum {
 public:
  using Ints = typename V::Ints;
  static constexpr size_t kInputs = kFunction == Function::AddPRelu ? 3 : 2;

  explicit SlopedSum(const ElementParameters& p) : sum_(p.sum), negative_sum_(p.negative_sum) {}

  TREFOIL_INLINE Ints operator()(Ints a, Ints b, Ints slope) const {
    const auto total = sum_.total(a, b);
    const auto sloped =
        kFunction == Function::AddPRelu ? negative_sum_.total(a * slope, b * slope) : negative_sum_.total(a, b);
    return total.high < 0 ? negative_sum_.rounded(sloped) : sum_.rounded_ties_up(total);
  }

 private:
  WeightedLanes<V> sum_;
  WeightedLanes<V> negative_sum_;
};

template <class Real, Function kFunction>
void real_binary(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  using Lanes = RealLanes<Real>;
  if constexpr (kFunction == Function::Add || kFunction == Function::Subtract || kFunction == Function::Multiply) {
    if (p.stage.lower != -__builtin_inff() || p.stage.upper != __builtin_inff()) {
      return apply<Lanes, Lanes, RealBinary<Real, kFunction, true>>(p, inputs, output, count);
    }
  }
  apply<Lanes, Lanes, RealBinary<Real, kFunction, false>>(p, inputs, output, count);
}

// Factors of 1 or more need a saturating shift first. Sums and products rarely have any.
template <class V, class T, Function kFunction>
void quantized_binary(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  using Lanes = IntegerLanes<V, T>;
  if constexpr (kFunction == Function::Add || kFunction == Function::Subtract || kFunction == Function::Multiply) {
    if (p.input_factors[0].exponent <= 0 && p.input_factors[1].exponent <= 0 && p.factor.exponent <= 0) {
      return apply<Lanes, Lanes, QuantizedBinary<V, kFunction, Rounding::Signed>>(p, inputs, output, count);
    }
  }
  if constexpr (kFunction == Function::AddLeaky || kFunction == Function::AddPRelu) {
    apply<Lanes, Lanes, SlopedSum<V, kFunction>>(p, inputs, output, count);
  } else {
    apply<Lanes, Lanes, QuantizedBinary<V, kFunction, Rounding::General>>(p, inputs, output, count);
  }
}

template <class Real, Function... kFunctions>
constexpr auto real_binary_kernels(const char* name) {
  constexpr DataType kType = kTypeOf<typename Real::Element>;
  return kernels_of(ElementKernel{name, kFunctions, kType, kType, real_binary<Real, kFunctions>}...);
}

template <class V, Function kFunction>
constexpr auto binary_kernels(const char* name) {
  return real_binary_kernels<typename V::Floats, kFunction>(name) +
         real_binary_kernels<typename V::StoredHalves, kFunction>(name) +
         kernels_of(ElementKernel{name, kFunction, DataType::QASYMM8_SIGNED, DataType::QASYMM8_SIGNED,
                                  quantized_binary<V, std::int8_t, kFunction>},
                    ElementKernel{name, kFunction, DataType::QASYMM8, DataType::QASYMM8,
                                  quantized_binary<V, std::uint8_t, kFunction>},
                    ElementKernel{name, kFunction, DataType::QSYMM16, DataType::QSYMM16,
                                  quantized_binary<V, std::int16_t, kFunction>});
}

template <class V, Function kFunction>
constexpr auto arithmetic_kernels(const char* name) {
  using Plain = IntegerLanes<V, std::int32_t>;
  return binary_kernels<V, kFunction>(name) +
         kernels_of(element_kernel<Plain, Plain, WrappingBinary<V, kFunction>>(name, kFunction));
}

template <class V>
constexpr auto addition_kernels(const char* name) {
  return arithmetic_kernels<V, Function::Add>(name) + binary_kernels<V, Function::AddLeaky>(name) +
         binary_kernels<V, Function::AddPRelu>(name);
}

}  // namespace
}  // namespace trefoil::simd
