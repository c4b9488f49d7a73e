#pragma once

#include <cstdint>
#include <cstring>

namespace trefoil {

/// IEEE binary16 as storage. Conversion from float rounds to nearest, ties to even.
struct Half {
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;

  std::uint16_t bits;
};

namespace half_bits {

inline constexpr std::uint32_t kExponentGap = (127U - 15U) << 23;
inline constexpr std::uint32_t kFloatInfinity = 0x7F800000;
inline constexpr std::uint32_t kHalfInfinity = 0x7C00;
inline constexpr std::uint32_t kHalfSmallestNormal = 0x0400;

template <class To, class From>
To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline std::uint32_t narrow_magnitude(std::uint32_t magnitude) {
  if (magnitude > kFloatInfinity) return kHalfInfinity | 0x200;
  if (magnitude >= same_bits<std::uint32_t>(65520.0F)) return kHalfInfinity;
  // Floats just above 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  if (magnitude < same_bits<std::uint32_t>(0x1p-14F)) {
    return same_bits<std::uint32_t>(same_bits<float>(magnitude) + 0.5F) - same_bits<std::uint32_t>(0.5F);
  }
  return (magnitude - kExponentGap + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
}

inline std::uint32_t widen_magnitude(std::uint32_t magnitude) {
  if (magnitude >= kHalfInfinity) return kFloatInfinity | (magnitude << 13);
  if (magnitude < kHalfSmallestNormal) return same_bits<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return (magnitude << 13) + kExponentGap;
}

}  // namespace half_bits

inline Half::Half(float value) {
  using namespace half_bits;
  const auto wide = same_bits<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(((wide >> 16) & 0x8000) | narrow_magnitude(wide & 0x7FFFFFFF));
}

inline Half::operator float() const {
  using namespace half_bits;
  return same_bits<float>(((bits & 0x8000U) << 16) | widen_magnitude(bits & 0x7FFFU));
}

}  // namespace trefoil
