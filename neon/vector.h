// The small vector type that kernels in src/cpu/kernels are written over, in NEON. Ordinary arithmetic, comparisons
// and selection use the compiler's vector operators; here is what those cannot express.
#pragma once

#include <arm_neon.h>

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// `chosen` in the lanes of the mask, and elsewhere `others`. Clang would copy the mask, to select into that.
/// Pinned, it stays before the stores that follow. In a short loop, those would otherwise each wait for their result.
template <bool kIsPinned, class Mask, class Vector>
TREFOIL_INLINE Vector insert_where(Mask mask, Vector chosen, Vector others) {
#if defined(__aarch64__) && defined(__clang__)
  if constexpr (kIsPinned) {
    asm volatile("bit %0.16b, %1.16b, %2.16b" : "+w"(others) : "w"(chosen), "w"(mask));
  } else {
    asm("bit %0.16b, %1.16b, %2.16b" : "+w"(others) : "w"(chosen), "w"(mask));
  }
  return others;
#else
  return mask ? chosen : others;
#endif
}

struct Neon {
  static constexpr size_t kLanes = 4;
  using Ints = int32x4_t;
  using Bytes = uint8x16_t;
  static constexpr size_t kRegisters = sizeof(void*) == 8 ? 32 : 16;

  /// Has a value loaded here, and not just before its use, where an in-order core would wait for it.
  template <class Vector>
  TREFOIL_INLINE static Vector settled(Vector value) {
    asm volatile("" : "+w"(value));
    return value;
  }

  /// Each 32-bit lane changes places with the one whose index differs in the bit kDistance.
  template <size_t kDistance, class Vector>
  TREFOIL_INLINE static Vector swapped(Vector x) {
    const auto lanes = reinterpret_cast<Ints>(x);
    return reinterpret_cast<Vector>(kDistance == 2 ? vextq_s32(lanes, lanes, 2) : vrev64q_s32(lanes));
  }

  /// Whether a comparison holds in some lane.
  TREFOIL_INLINE static bool any(Ints mask) { return vget_lane_s64(vreinterpret_s64_s16(vmovn_s32(mask)), 0) != 0; }

  // ---- Floats ----

  /// A Real: an element type and the vector that it is computed in.
  struct Floats {
    using Element = float;
    using Vector = float32x4_t;
    static constexpr size_t kLanes = 4;

    TREFOIL_INLINE static Vector load(const void* from) { return vld1q_f32(static_cast<const float*>(from)); }
    TREFOIL_INLINE static void store(void* to, Vector value) { vst1q_f32(static_cast<float*>(to), value); }
    TREFOIL_INLINE static Vector splat(float value) { return vdupq_n_f32(value); }
    TREFOIL_INLINE static Vector multiply_add(Vector sum, Vector a, Vector b) { return vfmaq_f32(sum, a, b); }
    /// NaN in `b` comes through, and so does NaN in the `x` of the next two.
    TREFOIL_INLINE static Vector max(Vector a, Vector b) { return vmaxq_f32(a, b); }
    TREFOIL_INLINE static Vector clamp(Vector x, Vector lower, Vector upper) {
      return vminq_f32(vmaxq_f32(x, lower), upper);
    }
    template <bool kIsPinned = false>
    TREFOIL_INLINE static Vector prelu(Vector x, Vector slope) {
      return insert_where<kIsPinned>(x > 0, x, x * slope);
    }
    /// NaN in either operand comes through these two.
    TREFOIL_INLINE static Vector maximum(Vector a, Vector b) { return vmaxq_f32(a, b); }
    TREFOIL_INLINE static Vector minimum(Vector a, Vector b) { return vminq_f32(a, b); }
    TREFOIL_INLINE static Vector square_root(Vector x) {
#ifdef __aarch64__
      return vsqrtq_f32(x);
#else
      const auto lane = [](float value) {
        asm("vsqrt.f32 %0, %0" : "+t"(value));
        return value;
      };
      return Vector{lane(x[0]), lane(x[1]), lane(x[2]), lane(x[3])};
#endif
    }
#ifdef __aarch64__
    /// With ties to even.
    TREFOIL_INLINE static Vector round(Vector x) { return vrndnq_f32(x); }
    TREFOIL_INLINE static Vector floor(Vector x) { return vrndmq_f32(x); }
#else
    /// Floats from 2^23 on are whole numbers, so adding that rounds as the processor does, with ties to even.
    TREFOIL_INLINE static Vector round(Vector x) {
      const Vector size = vabsq_f32(x);
      return size < 0x1p23F ? vbslq_f32(vdupq_n_u32(0x80000000), x, (size + 0x1p23F) - 0x1p23F) : x;
    }
    TREFOIL_INLINE static Vector floor(Vector x) {
      const Vector nearest = round(x);
      return nearest - (nearest > x ? splat(1) : Vector{});
    }
#endif
    /// Correctly rounded. ARMv7 has no vector division, and GCC would refine an estimate instead.
    TREFOIL_INLINE static Vector divide(Vector a, Vector b) {
#ifdef __aarch64__
      return a / b;
#else
      const auto lane = [](float top, float bottom) {
        asm("vdiv.f32 %0, %0, %1" : "+t"(top) : "t"(bottom));
        return top;
      };
      return Vector{lane(a[0], b[0]), lane(a[1], b[1]), lane(a[2], b[2]), lane(a[3], b[3])};
#endif
    }
  };

  struct StoredHalves : Floats {
    using Element = Half;
    TREFOIL_INLINE static Vector load(const void* from) {
      return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(static_cast<const std::uint16_t*>(from))));
    }
    TREFOIL_INLINE static void store(void* to, Vector value) {
      vst1_u16(static_cast<std::uint16_t*>(to), vreinterpret_u16_f16(vcvt_f16_f32(value)));
    }
  };

  /// Towards zero. It saturates, and gives 0 for NaN.
  TREFOIL_INLINE static Ints truncate(Floats::Vector x) { return vcvtq_s32_f32(x); }

  /// Writes the sum of each vector's lanes.
  TREFOIL_INLINE static void sum_each(const Floats::Vector (&x)[4], float* to) {
    const auto halved = [&](size_t i) { return vadd_f32(vget_low_f32(x[i]), vget_high_f32(x[i])); };
    vst1q_f32(to, vcombine_f32(vpadd_f32(halved(0), halved(1)), vpadd_f32(halved(2), halved(3))));
  }

  // ---- Integers to and from int32 lanes ----

  template <class T>
  TREFOIL_INLINE static int16x8_t widen(uint8x8_t bytes) {
    return std::is_signed_v<T> ? vmovl_s8(vreinterpret_s8_u8(bytes)) : vreinterpretq_s16_u16(vmovl_u8(bytes));
  }
  TREFOIL_INLINE static uint8x8_t load_8_bytes(const void* from) { return vld1_u8(static_cast<const uint8_t*>(from)); }

  template <class T>
  TREFOIL_INLINE static Ints load(const void* from) {
    if constexpr (sizeof(T) == 2) return vmovl_s16(vld1_s16(static_cast<const std::int16_t*>(from)));
    return vmovl_s16(vget_low_s16(widen<T>(vreinterpret_u8_u32(vdup_n_u32(read<std::uint32_t>(from))))));
  }

  using Shorts = int16x8_t;

  /// Bytes in int16 lanes.
  template <class T>
  TREFOIL_INLINE static Shorts load_shorts(const void* from) {
    return widen<T>(load_8_bytes(from));
  }

  /// Adds two neighbouring bytes to each lane.
  template <class T>
  TREFOIL_INLINE static Shorts add_byte_pairs(Shorts sums, Bytes bytes) {
    if constexpr (std::is_signed_v<T>) return vpadalq_s8(sums, vreinterpretq_s8_u8(bytes));
    return vreinterpretq_s16_u16(vpadalq_u8(vreinterpretq_u16_s16(sums), bytes));
  }

  /// For values within T's range.
  template <class T>
  TREFOIL_INLINE static void store(void* to, Ints value) {
    const int16x4_t shorts = vmovn_s32(value);
    if constexpr (sizeof(T) == 2) return write(to, shorts);
    write(to, vget_lane_u32(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
  }

  /// Four vectors, less the zero point.
  template <class T>
  TREFOIL_INLINE static void load_block(const Byte* from, std::int32_t zero_point, Ints (&block)[4]) {
    TREFOIL_UNROLL
    for (size_t i = 0; i < 2; ++i) {
      int16x8_t shorts;
      if constexpr (sizeof(T) == 2) {
        shorts = read<int16x8_t>(from + 16 * i);
      } else if constexpr (std::is_signed_v<T>) {
        shorts = vsubl_s8(read<int8x8_t>(from + 8 * i), vdup_n_s8(static_cast<T>(zero_point)));
      } else {
        shorts = vreinterpretq_s16_u16(vsubl_u8(read<uint8x8_t>(from + 8 * i), vdup_n_u8(static_cast<T>(zero_point))));
      }
      block[2 * i] = vmovl_s16(vget_low_s16(shorts));
      block[2 * i + 1] = vmovl_s16(vget_high_s16(shorts));
    }
  }

  /// Four vectors, through the output stage.
  template <class T>
  TREFOIL_INLINE static void store_block(Byte* to, const Ints (&block)[4], const OutputStage& stage) {
    store_shorts<T>(to, vcombine_s16(vqmovn_s32(block[0]), vqmovn_s32(block[1])),
                    vcombine_s16(vqmovn_s32(block[2]), vqmovn_s32(block[3])), stage);
  }

  template <class T>
  TREFOIL_INLINE static void store_shorts(Byte* to, int16x8_t low, int16x8_t high, const OutputStage& stage) {
    using Stored = typename VectorOf<T, 16>::Type;
    const auto put = [&](Byte* at, auto value) {
      const Stored least = Stored{} + static_cast<T>(stage.min);
      const Stored most = Stored{} + static_cast<T>(stage.max);
      write(at, lesser(greater(reinterpret_cast<Stored>(value), least), most));
    };
    if constexpr (sizeof(T) == 2) {
      put(to, low);
      put(to + 16, high);
    } else {
      const int16x8_t zero_point = vdupq_n_s16(static_cast<std::int16_t>(stage.zero_point));
      low = vqaddq_s16(low, zero_point);
      high = vqaddq_s16(high, zero_point);
      if constexpr (std::is_signed_v<T>) {
        put(to, vcombine_s8(vqmovn_s16(low), vqmovn_s16(high)));
      } else {
        put(to, vcombine_u8(vqmovun_s16(low), vqmovun_s16(high)));
      }
    }
  }

  /// The lowest byte of each lane.
  TREFOIL_INLINE static Bytes low_bytes(const Ints (&block)[4]) {
    const auto bytes = [&](size_t i) { return vreinterpretq_u8_s16(narrow(block[i], block[i + 1])); };
    return vuzpq_u8(bytes(0), bytes(2)).val[0];
  }
  TREFOIL_INLINE static void store_low_bytes(Byte* to, const Ints (&block)[4]) { write(to, low_bytes(block)); }

  /// Four results of comparisons, as bytes of 0 or 1.
  TREFOIL_INLINE static void store_truths(Byte* to, const Ints (&masks)[4]) { write(to, low_bytes(masks) & 1); }

  /// Signed bytes as int16.
  TREFOIL_INLINE static void store_widened(Byte* to, Bytes bytes) {
    write(to, widen<std::int8_t>(vget_low_u8(bytes)));
    write(to + 16, widen<std::int8_t>(vget_high_u8(bytes)));
  }

  // ---- Fixed point ----

  TREFOIL_INLINE static Ints shift_left(Ints x, int count) { return vshlq_s32(x, vdupq_n_s32(count)); }
  TREFOIL_INLINE static Ints saturating_add(Ints a, Ints b) { return vqaddq_s32(a, b); }
  TREFOIL_INLINE static Ints high_product(Ints a, Ints b) { return vqrdmulhq_s32(a, b); }

  /// R(x) for a positive factor below 1/2. Rectified takes no negative x.
  template <Rounding kRounding>
  TREFOIL_INLINE static Ints shrink(Ints x, Ints mantissa, Ints exponent) {
    const Ints product = vqrdmulhq_s32(x, mantissa);
    // SRSHL rounds ties up. Taking one off negatives sends them away from zero.
    return vrshlq_s32(kRounding == Rounding::Rectified ? product : vsraq_n_s32(product, x, 31), exponent);
  }

  /// For values that are known to fit, where one unzip does for two saturating narrows.
  TREFOIL_INLINE static int16x8_t narrow(Ints low, Ints high) {
    return vuzpq_s16(vreinterpretq_s16_s32(low), vreinterpretq_s16_s32(high)).val[0];
  }

  /// R(x) for one factor. Only General takes factors of 1 or more, and Rectified takes no negative x.
  template <Rounding kRounding>
  class Factor {
   public:
    explicit Factor(Multiplier factor)
        : mantissa_(vdupq_n_s32(factor.mantissa)), exponent_(vdupq_n_s32(factor.exponent)) {}
    TREFOIL_INLINE Factor(Ints mantissa, Ints exponent) : mantissa_(mantissa), exponent_(exponent) {}

    TREFOIL_INLINE Ints operator()(Ints x) const {
      Ints right = exponent_;
      if constexpr (kRounding == Rounding::General) {
        x = vqshlq_s32(x, vmaxq_s32(exponent_, Ints{}));
        right = vminq_s32(exponent_, Ints{});
      }
      x = vqrdmulhq_s32(x, mantissa_);
      // As in `shrink`, if there is a shift at all.
      if constexpr (kRounding != Rounding::Rectified) x = vsraq_n_s32(x, x & right, 31);
      return vrshlq_s32(x, right);
    }

   private:
    Ints mantissa_;
    Ints exponent_;
  };

  /// Maps bytes through a table of 256.
  class ByteTable {
   public:
    explicit ByteTable(const Byte* table) { std::memcpy(parts_, table, sizeof parts_); }

#ifdef __aarch64__
    TREFOIL_INLINE Bytes operator()(Bytes index) const {
      Bytes result = vqtbl4q_u8(parts_[0], index);
      TREFOIL_UNROLL
      for (int i = 1; i < 4; ++i) result |= vqtbl4q_u8(parts_[i], index - static_cast<std::uint8_t>(64 * i));
      return result;
    }

   private:
    uint8x16x4_t parts_[4];
#else
    TREFOIL_INLINE Bytes operator()(Bytes index) const {
      Bytes result{};
      for (const uint8x8x4_t& part : parts_) {
        result |= vcombine_u8(vtbl4_u8(part, vget_low_u8(index)), vtbl4_u8(part, vget_high_u8(index)));
        index -= 32;
      }
      return result;
    }

   private:
    uint8x8x4_t parts_[8];
#endif
  };

  // ---- The sums of eight channels, and their way to bytes ----

  struct Octet {
    Ints low;
    Ints high;
  };

  TREFOIL_INLINE static Octet settled(Octet octet) { return {settled(octet.low), settled(octet.high)}; }
  TREFOIL_INLINE static Octet load_octet(const void* from) {
    const auto* sums = static_cast<const std::int32_t*>(from);
    return {vld1q_s32(sums), vld1q_s32(sums + 4)};
  }
  TREFOIL_INLINE static void store_octet(void* to, Octet sums) {
    vst1q_s32(static_cast<std::int32_t*>(to), sums.low);
    vst1q_s32(static_cast<std::int32_t*>(to) + 4, sums.high);
  }
  TREFOIL_INLINE static Octet add(Octet sums, std::int32_t offset) {
    const auto wrapping = [&](Ints x) {
      return vreinterpretq_s32_u32(vreinterpretq_u32_s32(x) + static_cast<std::uint32_t>(offset));
    };
    return {wrapping(sums.low), wrapping(sums.high)};
  }

  struct Requantizer {
    Octet mantissa;
    Octet exponent;

    static constexpr RequantizerFormat format() { return {sizeof(Requantizer), pack, true}; }

    TREFOIL_INLINE static Requantizer load(const Byte* packed) {
      return {load_octet(packed), load_octet(packed + sizeof(Octet))};
    }

    static void pack(const Multiplier* factors, Byte* packed) {
      for (size_t c = 0; c < 8; ++c) {
        write(packed + c * 4, factors[c].mantissa);
        write(packed + sizeof(Octet) + c * 4, factors[c].exponent);
      }
    }

    template <Rounding kRounding>
    TREFOIL_INLINE int16x8_t apply(Octet sums) const {
      if constexpr (kRounding == Rounding::General) {
        return vcombine_s16(vqmovn_s32(Factor<kRounding>(mantissa.low, exponent.low)(sums.low)),
                            vqmovn_s32(Factor<kRounding>(mantissa.high, exponent.high)(sums.high)));
      }
      return narrow(shrink<kRounding>(sums.low, mantissa.low, exponent.low),
                    shrink<kRounding>(sums.high, mantissa.high, exponent.high));
    }
  };

  /// The output stage. To serve both kinds of byte it works on unsigned ones, and flips the top bit of signed ones
  /// last.
  template <Rounding kRounding>
  class Narrower {
   public:
    TREFOIL_INLINE explicit Narrower(const Epilogue& epilogue) {
      const std::int32_t flip = epilogue.is_signed && kRounding != Rounding::Unclamped ? 128 : 0;
      zero_point_ = vdupq_n_s16(static_cast<std::int16_t>(epilogue.stage.zero_point + flip));
      min_ = vdup_n_u8(static_cast<std::uint8_t>(epilogue.stage.min + flip));
      max_ = vdup_n_u8(static_cast<std::uint8_t>(epilogue.stage.max + flip));
      flip_ = vdup_n_u8(static_cast<std::uint8_t>(flip));
    }

    TREFOIL_INLINE void store(int16x8_t first, int16x8_t second, Byte* first_to, Byte* second_to) const {
      const uint8x8_t bytes[] = {narrow(first), narrow(second)};
      write(first_to, bytes[0]);
      write(second_to, bytes[1]);
    }
    TREFOIL_INLINE void store(int16x8_t only, Byte* to) const { write(to, narrow(only)); }

   private:
    TREFOIL_INLINE uint8x8_t narrow(int16x8_t shorts) const {
      if constexpr (kRounding == Rounding::Rectified) return vqmovun_s16(shorts) ^ flip_;
      shorts = vqaddq_s16(shorts, zero_point_);
      if constexpr (kRounding == Rounding::Unclamped) return vreinterpret_u8_s8(vqmovn_s16(shorts));
      return vmin_u8(vmax_u8(vqmovun_s16(shorts), min_), max_) ^ flip_;
    }

    int16x8_t zero_point_;
    uint8x8_t min_;
    uint8x8_t max_;
    uint8x8_t flip_;
  };
};

}  // namespace
}  // namespace trefoil::simd
