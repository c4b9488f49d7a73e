#pragma once

#include <algorithm>

#include "core/types.h"
#include "ops/plans.h"

namespace trefoil::cpu {

/// The output positions whose windows meet no padding.
struct Interior {
  explicit Interior(const WindowAxis& axis)
      : first(std::min(divide_up(std::max(axis.padding, 0), axis.stride), axis.output)),
        last(std::clamp(divide_up(axis.input - axis.source(0, axis.size - 1), axis.stride), first, axis.output)) {}

  bool contains(std::int32_t position) const { return position >= first && position < last; }

  std::int32_t first;
  std::int32_t last;
};

}  // namespace trefoil::cpu
