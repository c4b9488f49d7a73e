// Powers of floats. An exponent that is the same throughout and is a small multiple of 1/2 needs no logarithm.
#pragma once

#include "cpu/kernels/elementary.h"
#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

template <class V>
class Power {
 public:
  /// For whole blocks.
  static void run(const ElementParameters& /*p*/, const Byte* const* inputs, Byte* output, size_t count) {
    const size_t bytes = count * sizeof(float);
    const auto exponent = read<float>(inputs[1]);
    const float size = __builtin_fabsf(exponent);
    const bool is_whole = size >= 1 && size <= kMostFactors && static_cast<float>(static_cast<int>(size)) == size;
    if ((!is_whole && size != 0.5F) || !is_uniform(inputs[1], bytes)) {
      general(inputs[0], inputs[1], output, bytes);
    } else if (is_whole) {
      multiply(inputs[0], static_cast<int>(exponent), output, bytes);
    } else {
      root(inputs[0], exponent < 0, output, bytes);
    }
  }

 private:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Ints = typename V::Ints;
  static constexpr size_t kBlockBytes = kBlockVectors * sizeof(Vector);
  /// Each factor adds up to a unit in the last place.
  static constexpr int kMostFactors = 8;

  static bool is_uniform(const Byte* exponents, size_t bytes) {
    const auto first = read<std::int32_t>(exponents);
    Ints differences{};
    for (size_t at = 0; at < bytes; at += 2 * sizeof(Ints)) {
      differences |= (read<Ints>(exponents + at) ^ first) | (read<Ints>(exponents + at + sizeof(Ints)) ^ first);
    }
    return !V::any(differences != 0);
  }

  static void multiply(const Byte* bases, int exponent, Byte* output, size_t bytes) {
    for (size_t at = 0; at < bytes; at += kBlockBytes) {
      Vector factors[kBlockVectors];
      Vector products[kBlockVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kBlockVectors; ++v) {
        const Vector x = Real::load(bases + at + v * sizeof(Vector));
        products[v] = factors[v] = exponent < 0 ? Real::divide(Real::splat(1), x) : x;
      }
      for (int i = 1; i < greater(exponent, -exponent); ++i) {
        TREFOIL_UNROLL
        for (size_t v = 0; v < kBlockVectors; ++v) products[v] *= factors[v];
      }
      TREFOIL_UNROLL
      for (size_t v = 0; v < kBlockVectors; ++v) Real::store(output + at + v * sizeof(Vector), products[v]);
    }
  }

  /// Unlike a square root, a power takes -0 and minus infinity as it does their magnitudes.
  static void root(const Byte* bases, bool inverts, Byte* output, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sizeof(Vector)) {
      const Vector x = Real::load(bases + at);
      const Vector result = Real::square_root(x == x + x ? Elementary<V>::magnitude(x) : x);
      Real::store(output + at, inverts ? Real::divide(Real::splat(1), result) : result);
    }
  }

  static void general(const Byte* bases, const Byte* exponents, Byte* output, size_t bytes) {
    for (size_t at = 0; at < bytes; at += 2 * sizeof(Vector)) {
      Ints failed[2];
      Vector results[2];
      TREFOIL_UNROLL
      for (size_t v = 0; v < 2; ++v) {
        const size_t place = at + v * sizeof(Vector);
        const Vector exponent = Real::load(exponents + place);
        results[v] = Elementary<V>::power(Real::load(bases + place), exponent, failed[v]);
        // Models count on whole powers of whole numbers being exact.
        failed[v] |= V::Floats::round(exponent) == exponent;
      }
      if (__builtin_expect(V::any(failed[0] | failed[1]), 0)) {
        results[0] = mended(results[0], failed[0], bases + at, exponents + at);
        results[1] = mended(results[1], failed[1], bases + at + sizeof(Vector), exponents + at + sizeof(Vector));
      }
      Real::store(output + at, results[0]);
      Real::store(output + at + sizeof(Vector), results[1]);
    }
  }

  [[gnu::noinline]] static Vector mended(Vector results, Ints failed, const Byte* bases, const Byte* exponents) {
    for (size_t lane = 0; lane < V::kLanes; ++lane) {
      const size_t at = lane * sizeof(float);
      if (failed[lane] != 0) results[lane] = __builtin_powf(read<float>(bases + at), read<float>(exponents + at));
    }
    return results;
  }
};

}  // namespace
}  // namespace trefoil::simd
