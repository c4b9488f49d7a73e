// Kernels that compute in half, eight lanes at a time.
#include "cpu/kernels/binary.h"
#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/type_kernels.h"
#include "in_order.h"

namespace trefoil::simd {
namespace {

struct Halves {
  using Element = Half;
  using Vector = float16x8_t;
  static constexpr size_t kLanes = 8;

  TREFOIL_INLINE static Vector load(const void* from) { return vld1q_f16(static_cast<const float16_t*>(from)); }
  TREFOIL_INLINE static void store(void* to, Vector value) { vst1q_f16(static_cast<float16_t*>(to), value); }
  TREFOIL_INLINE static Vector splat(float value) { return vdupq_n_f16(static_cast<float16_t>(value)); }
  TREFOIL_INLINE static Vector multiply_add(Vector sum, Vector a, Vector b) { return vfmaq_f16(sum, a, b); }
  TREFOIL_INLINE static Vector max(Vector a, Vector b) { return vmaxq_f16(a, b); }
  TREFOIL_INLINE static Vector clamp(Vector x, Vector lower, Vector upper) {
    return vminq_f16(vmaxq_f16(x, lower), upper);
  }
  template <bool kIsPinned = false>
  TREFOIL_INLINE static Vector prelu(Vector x, Vector slope) {
    return insert_where<kIsPinned>(vcgtzq_f16(x), x, x * slope);
  }
};

struct HalfProduct : Stepwise<HalfProduct> {
  using Real = Halves;
  using Sum = float16x8_t;
  using Operand = Half;
  using Weight = Half;
  static constexpr size_t kWidth = 8, kGroup = 1;
  static constexpr int kPhases = 4;

  TREFOIL_INLINE static float16x4_t load_row(const Byte* from) {
    return vld1_f16(reinterpret_cast<const float16_t*>(from));
  }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return Real::load(from); }
  template <int kPhase>
  TREFOIL_INLINE static void multiply_add(Sum& sum, float16x4_t row, Sum weights) {
    sum = fmla<kPhase>(sum, weights, row);
  }
};

struct PacedHalfProduct : Paced<PacedHalfProduct, HalfProduct> {
  template <int kLane, int kHalf>
  TREFOIL_INLINE static void issue(Sum (&sums)[2], int32x4_t rows, int32x4_t weights) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums[kHalf]) : "w"(weights), "x"(rows), "i"(kLane));
  }
};

// Softmax keeps its exponentials times 2^12, so that the many small ones of a long row do not vanish from the sum.
constexpr float kExponentialScale = 4096;

[[gnu::flatten]] ExponentialSum exponentials(const Byte* input, size_t count, float beta, const std::int32_t* /*table*/,
                                             void* wide) {
  using Vector = Halves::Vector;
  const Vector top = Halves::splat(largest<Neon, Halves>(input, count));
  const Vector to_base_two = Halves::splat(lesser(beta * 1.44269504F, 65504.0F));
  const auto exponential = [&](Vector x) {
    // As in cpu/kernels/exponential.h: the low bits of `shifted` are the biased exponent of 2^(n + 12).
    const Vector rounder = Halves::splat(0x1.8p10F + 15 + 12);
    const Vector power = Halves::max(Halves::splat(-27), (x - top) * to_base_two);
    const Vector shifted = power + rounder;
    const Vector r = power - (shifted - rounder);
    const Vector scale = vreinterpretq_f16_u16(vreinterpretq_u16_f16(shifted) << 10);
    // A minimax fit to 2^r for |r| <= 1/2, within two steps of a half.
    return Halves::multiply_add(scale, scale * r, r * Halves::splat(0.2399F) + Halves::splat(0.7029F));
  };
  auto* output = static_cast<float16_t*>(wide);
  float32x4_t total{};
  const auto add = [&](Vector x) { total += vcvt_f32_f16(vget_low_f16(vpaddq_f16(x, x))); };
  size_t at = 0;
  for (; at + 32 <= count; at += 32) {
    Vector values[4];
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) values[v] = exponential(Halves::load(input + 2 * at + 16 * v));
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) Halves::store(output + at + 8 * v, values[v]);
    add((values[0] + values[1]) + (values[2] + values[3]));
  }
  for (; at + 8 <= count; at += 8) {
    const Vector value = exponential(Halves::load(input + 2 * at));
    Halves::store(output + at, value);
    add(value);
  }
  if (at < count) Halves::store(output + at, exponential(load_some<Halves>(input + 2 * at, count - at)));
  float sum = vaddvq_f32(total);
  for (; at < count; ++at) sum += output[at];
  return {sum, 0};
}

class NormalizeHalves {
 public:
  static constexpr size_t kInputs = 1;
  explicit NormalizeHalves(const ElementParameters& p) : scale_(Halves::splat(p.scale * kExponentialScale)) {}
  TREFOIL_INLINE Halves::Vector operator()(Halves::Vector x) const {
    return x * scale_ * Halves::splat(1 / kExponentialScale);
  }

 private:
  Halves::Vector scale_;
};

// Sums and blends still go through float.
constexpr TypeKernels half_type_kernels() {
  TypeKernels kernels = type_kernels<Neon, Half>("neon_fp16");
  kernels.max_pool = pool<Maximum<Halves>>;
  kernels.exponentials = exponentials;
  kernels.normalize = apply<RealLanes<Halves>, RealLanes<Halves>, NormalizeHalves>;
  return kernels;
}

constexpr GemmKernel kTiles[] = {
    gemm_kernel<RealTile<HalfProduct, 8, 2>>("neon_fp16_f16_gemm_8x16", 16),
    gemm_kernel<RealTile<HalfProduct, 1, 8>>("neon_fp16_f16_gemm_1x64", 10),
    gemm_kernel<RealTile<PacedHalfProduct, 8, 2>>("neon_fp16_f16_gemm_8x16_in_order", 16, Cores::InOrder),
};

struct Column : RealColumn<Neon, Halves> {
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum column, Sum weights) { sum = fmla(sum, column, weights); }
};

constexpr DepthwiseKernel kWalks[] = {
    depthwise_kernel<SlidingWalk<Column, 3, 1, 4, true>>("neon_fp16_f16_depthwise_3x3s1", 12),
    depthwise_kernel<SlidingWalk<Column, 3, 2, 4, true>>("neon_fp16_f16_depthwise_3x3s2", 12),
    depthwise_kernel<SlidingWalk<Column, 5, 1, 3, false>>("neon_fp16_f16_depthwise_5x5s1", 12),
    depthwise_kernel<SlidingWalk<Column, 5, 2, 4, false>>("neon_fp16_f16_depthwise_5x5s2", 12),
    depthwise_kernel<GeneralWalk<Column>>("neon_fp16_f16_depthwise", 4),
};

// One operation rounds the same in half as through float.
constexpr auto kAdd = real_binary_kernels<Halves, Function::Add>("neon_fp16");
constexpr auto kSubtract = real_binary_kernels<Halves, Function::Subtract>("neon_fp16");
constexpr auto kMultiply = real_binary_kernels<Halves, Function::Multiply>("neon_fp16");
constexpr auto kPRelu = real_binary_kernels<Halves, Function::PRelu>("neon_fp16");
constexpr TypeKernels kTypes[] = {half_type_kernels()};

}  // namespace

constexpr Family<GemmKernel> kHalfGemm = family_of<kTiles>();
constexpr Family<DepthwiseKernel> kHalfDepthwise = family_of<kWalks>();
constexpr Family<TypeKernels> kHalfReductions = family_of<kTypes>();
constexpr Family<ElementKernel> kHalfAdditions = family_of<kAdd>();
constexpr Family<ElementKernel> kHalfSubtractions = family_of<kSubtract>();
constexpr Family<ElementKernel> kHalfMultiplications = family_of<kMultiply>();
constexpr Family<ElementKernel> kHalfPRelus = family_of<kPRelu>();

}  // namespace trefoil::simd
