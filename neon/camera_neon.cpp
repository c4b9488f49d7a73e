#include "cpu/kernels/camera.h"
#include "cpu/kernels/families.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

struct CameraNeon : Neon {
  template <class T>
  TREFOIL_INLINE static Ints gather_words(const T* base, const std::int32_t* offsets) {
    const auto word = [&](size_t lane) { return read<std::int32_t>(base + offsets[lane]); };
    return Ints{word(0), word(1), word(2), word(3)};
  }

  TREFOIL_INLINE static Ints shuffle_words(const std::int16_t* base, const std::int32_t* offsets, Ints places) {
    const auto window = read<Bytes>(base + offsets[0]);
    const Bytes indices = vreinterpretq_u8_s32(places);
#ifdef __aarch64__
    return vreinterpretq_s32_u8(vqtbl1q_u8(window, indices));
#else
    const uint8x8x2_t table{{vget_low_u8(window), vget_high_u8(window)}};
    return vreinterpretq_s32_u8(
        vcombine_u8(vtbl2_u8(table, vget_low_u8(indices)), vtbl2_u8(table, vget_high_u8(indices))));
#endif
  }

  TREFOIL_INLINE static Ints pair_products(Ints a, Ints b) {
    const int16x8_t left = vreinterpretq_s16_s32(a);
    const int16x8_t right = vreinterpretq_s16_s32(b);
    const Ints low = vmull_s16(vget_low_s16(left), vget_low_s16(right));
    const Ints high = vmull_s16(vget_high_s16(left), vget_high_s16(right));
#ifdef __aarch64__
    return vpaddq_s32(low, high);
#else
    return vcombine_s32(vpadd_s32(vget_low_s32(low), vget_high_s32(low)),
                        vpadd_s32(vget_low_s32(high), vget_high_s32(high)));
#endif
  }

  class ColumnSums {
   public:
    static constexpr size_t kColumns = 16;

    TREFOIL_INLINE void add(const std::uint8_t* upper, std::int32_t upper_weight, const std::uint8_t* lower,
                            std::int32_t lower_weight) {
      add_row(upper, static_cast<std::int16_t>(upper_weight));
      add_row(lower, static_cast<std::int16_t>(lower_weight));
    }

    TREFOIL_INLINE void store(std::int16_t* to) const {
      constexpr int kDropped = kTapBits - kSampleBits;
      vst1q_s16(to, vcombine_s16(vrshrn_n_s32(sums_[0], kDropped), vrshrn_n_s32(sums_[1], kDropped)));
      vst1q_s16(to + 8, vcombine_s16(vrshrn_n_s32(sums_[2], kDropped), vrshrn_n_s32(sums_[3], kDropped)));
    }

   private:
    TREFOIL_INLINE void add_row(const std::uint8_t* row, std::int16_t weight) {
      TREFOIL_UNROLL
      for (size_t i = 0; i < 2; ++i) {
        const int16x8_t shorts = load_shorts<std::uint8_t>(row + 8 * i);
        sums_[2 * i] = vmlal_n_s16(sums_[2 * i], vget_low_s16(shorts), weight);
        sums_[2 * i + 1] = vmlal_n_s16(sums_[2 * i + 1], vget_high_s16(shorts), weight);
      }
    }

    Ints sums_[4] = {};
  };
};

constexpr CameraKernels kKernels[] = {Camera<CameraNeon>::kernels("neon_camera")};

}  // namespace

constexpr Family<CameraKernels> kCamera = kKernels;

}  // namespace trefoil::simd
