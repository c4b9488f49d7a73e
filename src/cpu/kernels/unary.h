// Element-wise kernels of one input. src/reference/map.cpp specifies them.
#pragma once

#include "cpu/kernels/exponential.h"
#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

template <class V, Function kFunction>
class RealUnary {
 public:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = 1;

  explicit RealUnary(const ElementParameters& p)
      : lower_(Real::splat(p.stage.lower)), upper_(Real::splat(p.stage.upper)), slope_(Real::splat(p.slope)) {}

  TREFOIL_INLINE Vector operator()(Vector x) const {
    if constexpr (kFunction == Function::Clamp) {
      return Real::clamp(x, lower_, upper_);
    } else if constexpr (kFunction == Function::LeakyRelu) {
      return Real::prelu(x, slope_);
    } else if constexpr (kFunction == Function::HardSwish) {
      return x * (Real::clamp(x + 3.0F, Vector{}, Real::splat(6)) * (1.0F / 6));
    } else if constexpr (kFunction == Function::Logistic) {
      return logistic<V>(x);
    } else {
      const Vector less_one = Exponential<V>((x < 0 ? x : -x) * 2.0F).minus_one();
      return (x < 0 ? less_one : -less_one) / (less_one + 2.0F);
    }
  }

 private:
  Vector lower_;
  Vector upper_;
  Vector slope_;
};

template <class V>
class Quantize {
 public:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = 1;

  explicit Quantize(const ElementParameters& p) : scale_(Real::splat(p.scale)), ties_to_even_(p.ties_to_even) {}

  TREFOIL_INLINE typename V::Ints operator()(Vector x) const {
    // The largest float below 1/2: adding 1/2 itself would round that one up.
    const Vector almost_half = Real::splat(0x1.fffffep-2F);
    const Vector steps = Real::clamp(Real::divide(x, scale_), Real::splat(-0x1p20F), Real::splat(0x1p20F));
    // Floats of this size are whole numbers, so adding it rounds as the processor does, with ties to even.
    constexpr float kWhole = 0x1.8p23F;
    const Vector below = ties_to_even_ ? (steps + kWhole) - kWhole : steps - almost_half;
    const Vector above = ties_to_even_ ? below : steps + almost_half;
    return __builtin_convertvector(steps < 0 ? below : steps > 0 ? above : Vector{}, typename V::Ints);
  }

 private:
  Vector scale_;
  bool ties_to_even_;
};

template <class V>
class Dequantize {
 public:
  using Vector = typename V::Floats::Vector;
  static constexpr size_t kInputs = 1;

  explicit Dequantize(const ElementParameters& p) : scale_(p.scale) {}
  TREFOIL_INLINE Vector operator()(typename V::Ints x) const { return __builtin_convertvector(x, Vector) * scale_; }

 private:
  float scale_;
};

template <class V, Function kFunction>
class QuantizedUnary {
 public:
  using Ints = typename V::Ints;
  static constexpr size_t kInputs = 1;

  explicit QuantizedUnary(const ElementParameters& p)
      : factor_(p.factor),
        negative_factor_(p.negative_factor),
        table_(static_cast<const std::int32_t*>(p.table)),
        shift_(p.shift) {}

  TREFOIL_INLINE Ints operator()(Ints x) const {
    if constexpr (kFunction == Function::Rescale) {
      return x < 0 ? negative_factor_(x) : factor_(x);
    } else if constexpr (kFunction == Function::HardSwish) {
      return factor_(x * (clamp(negative_factor_(x), -(1 << 14), 1 << 14) + (1 << 14)));
    } else {
      const std::int32_t interval = 1 << shift_;
      const Ints position = clamp(x + 512 * interval, 0, 1024 * interval - 1);
      Ints entries{};
      TREFOIL_UNROLL
      for (size_t lane = 0; lane < V::kLanes; ++lane) entries[lane] = table_[position[lane] >> shift_];
      const Ints low = V::shift_left(entries, 16) >> 16;
      return low + ((((entries >> 16) - low) * (position & (interval - 1)) + interval / 2) >> shift_);
    }
  }

 private:
  TREFOIL_INLINE static Ints clamp(Ints x, std::int32_t least, std::int32_t most) {
    return lesser(greater(x, Ints{} + least), Ints{} + most);
  }

  typename V::template Factor<Rounding::General> factor_;
  typename V::template Factor<Rounding::General> negative_factor_;
  const std::int32_t* table_;
  int shift_;
};

/// Maps a vector of bytes to one of Out.
template <class V, class Out, class Map>
TREFOIL_INLINE void map_bytes(const Byte* const* inputs, Byte* output, size_t count, Map map) {
  using Bytes = typename V::Bytes;
  in_blocks<sizeof(Bytes), 1, 1, sizeof(Out)>(inputs, output, count,
                                              [&](const Byte* const* from, Byte* to, size_t whole) {
                                                const Byte* input = from[0];
                                                for (size_t at = 0; at < whole; at += sizeof(Bytes)) {
                                                  map(read<Bytes>(input + at), to + at * sizeof(Out));
                                                }
                                              });
}

template <class V>
void lookup(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  const typename V::ByteTable table(static_cast<const Byte*>(p.table));
  map_bytes<V, Byte>(inputs, output, count, [&](auto bytes, Byte* to) { write(to, table(bytes)); });
}

template <class V>
void offset(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  const auto distance = static_cast<std::uint8_t>(p.zero_points[0]);
  map_bytes<V, Byte>(inputs, output, count, [&](auto bytes, Byte* to) { write(to, bytes + distance); });
}

template <class V, class In, class Operand>
void to_operands(const ElementParameters& /*p*/, const Byte* const* inputs, Byte* output, size_t count) {
  map_bytes<V, Operand>(inputs, output, count, [](auto bytes, Byte* to) {
    if constexpr (std::is_unsigned_v<In>) bytes ^= std::uint8_t{0x80};
    if constexpr (sizeof(Operand) == 1) {
      write(to, bytes);
    } else {
      V::store_widened(to, bytes);
    }
  });
}

template <class V>
constexpr auto operand_kernels() {
  return kernels_of(OperandKernel{DataType::QASYMM8, 1, to_operands<V, std::uint8_t, std::int8_t>},
                    OperandKernel{DataType::QASYMM8, 2, to_operands<V, std::uint8_t, std::int16_t>},
                    OperandKernel{DataType::QASYMM8_SIGNED, 2, to_operands<V, std::int8_t, std::int16_t>});
}

template <class V>
constexpr auto cast_kernels(const char* name) {
  using Floats = RealLanes<typename V::Floats>;
  using Halves = RealLanes<typename V::StoredHalves>;
  return kernels_of(element_kernel<Floats, Halves, RealUnary<V, Function::Clamp>>(name, Function::Clamp),
                    element_kernel<Halves, Floats, RealUnary<V, Function::Clamp>>(name, Function::Clamp));
}

template <class V, class Real>
constexpr auto real_unary_kernels(const char* name) {
  using Lanes = RealLanes<Real>;
  return kernels_of(element_kernel<Lanes, Lanes, RealUnary<V, Function::Clamp>>(name, Function::Clamp),
                    element_kernel<Lanes, Lanes, RealUnary<V, Function::LeakyRelu>>(name, Function::LeakyRelu),
                    element_kernel<Lanes, Lanes, RealUnary<V, Function::Logistic>>(name, Function::Logistic),
                    element_kernel<Lanes, Lanes, RealUnary<V, Function::Tanh>>(name, Function::Tanh),
                    element_kernel<Lanes, Lanes, RealUnary<V, Function::HardSwish>>(name, Function::HardSwish));
}

/// Between one quantised type and the floats and int16.
template <class V, class T>
constexpr auto conversion_kernels(const char* name) {
  using Lanes = IntegerLanes<V, T>;
  using Shorts = IntegerLanes<V, std::int16_t>;
  using Floats = RealLanes<typename V::Floats>;
  using Halves = RealLanes<typename V::StoredHalves>;
  using Rescale = QuantizedUnary<V, Function::Rescale>;
  constexpr auto kCommon = [](const char* prefix) {
    return kernels_of(element_kernel<Floats, Lanes, Quantize<V>>(prefix, Function::Quantize),
                      element_kernel<Halves, Lanes, Quantize<V>>(prefix, Function::Quantize),
                      element_kernel<Lanes, Floats, Dequantize<V>>(prefix, Function::Dequantize),
                      element_kernel<Lanes, Halves, Dequantize<V>>(prefix, Function::Dequantize),
                      element_kernel<Shorts, Lanes, Rescale>(prefix, Function::Rescale));
  };
  if constexpr (sizeof(T) == 1) {
    return kCommon(name) + kernels_of(element_kernel<Lanes, Shorts, Rescale>(name, Function::Rescale));
  } else {
    return kCommon(name) +
           kernels_of(
               element_kernel<Lanes, Lanes, QuantizedUnary<V, Function::HardSwish>>(name, Function::HardSwish),
               element_kernel<Lanes, Lanes, QuantizedUnary<V, Function::Interpolate>>(name, Function::Interpolate));
  }
}

template <class V>
constexpr auto unary_kernels(const char* name) {
  return real_unary_kernels<V, typename V::Floats>(name) + real_unary_kernels<V, typename V::StoredHalves>(name) +
         conversion_kernels<V, std::int8_t>(name) + conversion_kernels<V, std::uint8_t>(name) +
         conversion_kernels<V, std::int16_t>(name) +
         kernels_of(ElementKernel{name, Function::Offset, DataType::U8, DataType::U8, offset<V>},
                    ElementKernel{name, Function::Lookup, DataType::U8, DataType::U8, lookup<V>});
}

}  // namespace
}  // namespace trefoil::simd
