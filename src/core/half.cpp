#include "core/half.h"

#include <cstring>

namespace trefoil {
namespace {

constexpr std::uint32_t kExponentGap = (127U - 15U) << 23;
constexpr std::uint32_t kFloatInfinity = 0x7F800000;
constexpr std::uint32_t kHalfInfinity = 0x7C00;
constexpr std::uint32_t kHalfSmallestNormal = 0x0400;

template <class To, class From>
To same_bits(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

std::uint32_t narrow_magnitude(std::uint32_t magnitude) {
  if (magnitude > kFloatInfinity) return kHalfInfinity | 0x200;
  if (magnitude >= same_bits<std::uint32_t>(65520.0F)) return kHalfInfinity;
  // Floats just above 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  if (magnitude < same_bits<std::uint32_t>(0x1p-14F)) {
    return same_bits<std::uint32_t>(same_bits<float>(magnitude) + 0.5F) - same_bits<std::uint32_t>(0.5F);
  }
  return (magnitude - kExponentGap + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
}

std::uint32_t widen_magnitude(std::uint32_t magnitude) {
  if (magnitude >= kHalfInfinity) return kFloatInfinity | (magnitude << 13);
  if (magnitude < kHalfSmallestNormal) return same_bits<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return (magnitude << 13) + kExponentGap;
}

}  // namespace

Half::Half(float value) {
  const auto wide = same_bits<std::uint32_t>(value);
  bits = static_cast<std::uint16_t>(((wide >> 16) & 0x8000) | narrow_magnitude(wide & 0x7FFFFFFF));
}

Half::operator float() const { return same_bits<float>(((bits & 0x8000U) << 16) | widen_magnitude(bits & 0x7FFFU)); }

}  // namespace trefoil
