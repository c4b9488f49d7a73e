// With masks, a row's last vector stops at its end, so rows are read and written where they lie.
#include "cpu/kernels/exponential.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

void masked_softmax(const float* input, float* output, size_t rows, size_t length, float beta, float* spare) {
  using Real = Avx512::Floats;
  using Vector = Real::Vector;
  constexpr size_t kLanes = Real::kLanes;
  const size_t count = rows * length;
  const size_t body = (length - 1) / kLanes * kLanes;
  const auto tail = static_cast<__mmask16>((1U << (length - body)) - 1);

  for (size_t row = 0; row < count; row += length) {
    const float* from = input + row;
    const Vector last = _mm512_mask_loadu_ps(Real::splat(-__builtin_inff()), tail, from + body);
    Vector tops = last;
    for (size_t at = 0; at < body; at += kLanes) tops = Real::max(tops, Real::load(from + at));
    const float top = _mm512_reduce_max_ps(tops);
    for (size_t at = 0; at < body; at += kLanes) Real::store(spare + row + at, Real::load(from + at) - top);
    Real::store(spare + row + body, last - top);
  }
  // Whatever the slack held might be slow to compute with.
  Real::store(spare + count, Vector{});
  Real::store(spare + count + kLanes, Vector{});
  for (size_t at = 0; at < count; at += 2 * kLanes) {
    const Vector first = Exponential<Avx512>(Real::load(spare + at) * beta).value();
    const Vector second = Exponential<Avx512>(Real::load(spare + at + kLanes) * beta).value();
    Real::store(spare + at, first);
    Real::store(spare + at + kLanes, second);
  }
  for (size_t row = 0; row < count; row += length) {
    const float* from = spare + row;
    const Vector last = _mm512_maskz_loadu_ps(tail, from + body);
    Vector sums = last;
    for (size_t at = 0; at < body; at += kLanes) sums += Real::load(from + at);
    const float scale = 1 / _mm512_reduce_add_ps(sums);
    for (size_t at = 0; at < body; at += kLanes) Real::store(output + row + at, Real::load(from + at) * scale);
    _mm512_mask_storeu_ps(output + row + body, tail, last * scale);
  }
}

constexpr ShortSoftmaxKernel kKernels[] = {{"avx512", DataType::F32, ShortSoftmaxKernel::kBatch, masked_softmax}};

}  // namespace

constexpr Family<ShortSoftmaxKernel> kAvx512ShortSoftmax = family_of<kKernels>();

}  // namespace trefoil::simd
