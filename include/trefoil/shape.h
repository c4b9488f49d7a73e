#pragma once

#include <trefoil/export.h>

#include <cstdint>
#include <initializer_list>

namespace trefoil {

/// Every descriptor has room for kMaxRank axes. That is fewer where there is no operating system, and RAM is scarce.
inline constexpr int kMaxRankInFirmware = 6;
#if defined(__unix__) || defined(__APPLE__)
inline constexpr int kMaxRank = 8;
#else
inline constexpr int kMaxRank = kMaxRankInFirmware;
#endif

/// One integer for each axis, outermost first. It holds sizes, strides, axis numbers or offsets.
class TREFOIL_API Dims {
 public:
  constexpr Dims() = default;
  constexpr Dims(std::initializer_list<std::int32_t> values) {
    for (const std::int32_t value : values) push_back(value);
  }

  /// A value beyond kMaxRank is dropped and sets `overflowed()`. Every `validate` refuses a Dims that has overflowed.
  constexpr void push_back(std::int32_t value) {
    if (rank_ < kMaxRank) {
      values_[rank_++] = value;
    } else {
      overflowed_ = true;
    }
  }
  constexpr bool overflowed() const { return overflowed_; }

  constexpr int rank() const { return rank_; }
  constexpr std::int32_t operator[](int axis) const { return values_[axis]; }
  constexpr std::int32_t& operator[](int axis) { return values_[axis]; }
  constexpr const std::int32_t* begin() const { return values_; }
  constexpr const std::int32_t* end() const { return values_ + rank_; }

  bool operator==(const Dims& other) const;
  bool operator!=(const Dims& other) const { return !(*this == other); }

 private:
  std::int32_t values_[kMaxRank] = {};
  std::uint8_t rank_ = 0;
  bool overflowed_ = false;
};

/// A shape as in NumPy: rank 0 is a scalar, and an axis may have size 0. Images are {batch, height, width, channels}.
using Shape = Dims;

}  // namespace trefoil
