#pragma once

#include <cstdint>

namespace trefoil {

/// IEEE binary16 as storage. Conversion from float rounds to nearest, ties to even.
struct Half {
  Half() = default;
  explicit Half(float value);
  explicit operator float() const;

  std::uint16_t bits;
};

}  // namespace trefoil
