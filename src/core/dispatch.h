// From a DataType to code written for its C++ type. Each calls visit(T{}).
#pragma once

#include <trefoil/tensor_info.h>

#include "core/bfloat16.h"
#include "core/half.h"
#include "core/types.h"

namespace trefoil {

template <class Visit>
auto with_quantized_type(DataType type, Visit visit) {
  if (type == DataType::QASYMM8) return visit(std::uint8_t{});
  if (type == DataType::QSYMM16) return visit(std::int16_t{});
  return visit(std::int8_t{});
}

template <class Visit>
auto with_float_type(DataType type, Visit visit) {
  if (type == DataType::F16) return visit(Half{});
  if (type == DataType::BF16) return visit(BFloat16{});
  return visit(float{});
}

template <class Visit>
auto with_numeric_type(DataType type, Visit visit) {
  return is_float(type) ? with_float_type(type, visit) : with_quantized_type(type, visit);
}

/// For what stored_as gives, narrow floats apart, and Bool.
template <class Visit>
auto with_stored_type(DataType type, Visit visit) {
  if (type == DataType::F32) return visit(float{});
  if (type == DataType::S8) return visit(std::int8_t{});
  if (type == DataType::S16) return visit(std::int16_t{});
  if (type == DataType::S32) return visit(std::int32_t{});
  if (type == DataType::S64) return visit(std::int64_t{});
  return visit(std::uint8_t{});
}

/// For any type.
template <class Visit>
auto with_element_type(DataType type, Visit visit) {
  return is_float(type) ? with_float_type(type, visit) : with_stored_type(stored_as(type), visit);
}

/// An unsigned integer as large as the type, for moving its elements.
template <class Visit>
auto with_bits_of(DataType type, Visit visit) {
  switch (element_size(type)) {
    case 1:
      return visit(std::uint8_t{});
    case 2:
      return visit(std::uint16_t{});
    case 4:
      return visit(std::uint32_t{});
    default:
      return visit(std::uint64_t{});
  }
}

}  // namespace trefoil
