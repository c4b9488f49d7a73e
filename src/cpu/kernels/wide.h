// From the sums of int16 x int8 to their results, in vectors.
//
// The specification multiplies a 48-bit sum by a 15-bit mantissa, and neither NEON nor AVX2 multiplies 64-bit lanes.
// Doubles give the same bytes: a product that does not fit in their 53 bits is one that saturates int16 anyway.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// Adds int32 sums to totals that cannot overflow. `kVectorBytes` is the width of the instruction set's vectors.
template <size_t kVectorBytes>
TREFOIL_INLINE void add_to_totals(const std::int32_t* sums, double* totals, size_t count) {
  using Doubles = typename VectorOf<double, kVectorBytes>::Type;
  using Ints = typename VectorOf<std::int32_t, kVectorBytes / 2>::Type;
  for (size_t i = 0; i < count; i += kVectorBytes / sizeof(double)) {
    write(totals + i, read<Doubles>(totals + i) + __builtin_convertvector(read<Ints>(sums + i), Doubles));
  }
}

template <size_t kVectorBytes>
class WideStage {
 public:
  TREFOIL_INLINE explicit WideStage(const OutputStage& stage)
      : stage_(stage),
        offset_(Doubles{} + (stage.zero_point + kLift + 0.5)),
        least_(Doubles{} + static_cast<double>(stage.min + kLift)),
        most_(Doubles{} + static_cast<double>(stage.max + kLift)) {}

  TREFOIL_INLINE void finish(const double* totals, const WideOctet& octet, Byte* output) const {
    if (!octet.suits_doubles) return finish_one_by_one(totals, octet, stage_, output);
    std::int32_t results[8];
    TREFOIL_UNROLL
    for (size_t i = 0; i < 8; i += kVectorBytes / sizeof(double)) {
      const Doubles sums = read<Doubles>(totals + i) + read<Doubles>(octet.biases + i);
      const Doubles raised = lesser(greater(sums * read<Doubles>(octet.factors + i) + offset_, least_), most_);
      write(results + i, __builtin_convertvector(raised, Ints));
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < 8; i += 4) {
      const auto four = read<VectorOf<std::int32_t, 16>::Type>(results + i) - kLift;
      write(output + 2 * i, __builtin_convertvector(four, VectorOf<std::int16_t, 8>::Type));
    }
  }

 private:
  using Doubles = typename VectorOf<double, kVectorBytes>::Type;
  using Ints = typename VectorOf<std::int32_t, kVectorBytes / 2>::Type;
  /// Raised by this, results are not negative, so converting them to integers rounds down.
  static constexpr std::int32_t kLift = 32768;

  const OutputStage& stage_;
  Doubles offset_;
  Doubles least_;
  Doubles most_;
};

}  // namespace
}  // namespace trefoil::simd
