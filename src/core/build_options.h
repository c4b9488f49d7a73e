// What the CMake option TREFOIL_LEAVE_OUT took out of this build.
#pragma once

#include <trefoil/tensor_info.h>

#include <string_view>

#ifndef TREFOIL_LEFT_OUT
#define TREFOIL_LEFT_OUT ""
#endif

namespace trefoil {

/// Names, with a comma after each.
inline constexpr std::string_view kLeftOut = TREFOIL_LEFT_OUT;

/// "OpenCL", an importer, an operator or a type.
constexpr bool is_built(std::string_view part) {
  for (std::string_view rest = kLeftOut; !rest.empty(); rest.remove_prefix(rest.find(',') + 1)) {
    if (rest.substr(0, rest.find(',')) == part) return false;
  }
  return true;
}

constexpr bool is_built(DataType type) {
  switch (type) {
    case DataType::F32:
      return is_built("F32");
    // Both may be computed as F32.
    case DataType::F16:
      return is_built("F16") && is_built("F32");
    case DataType::BF16:
      return is_built("BF16") && is_built("F32");
    case DataType::QASYMM8:
      return is_built("QASYMM8");
    case DataType::QASYMM8_SIGNED:
      return is_built("QASYMM8_SIGNED");
    case DataType::QSYMM16:
      return is_built("QSYMM16");
    default:
      return true;
  }
}

}  // namespace trefoil
