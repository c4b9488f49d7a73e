// What the definitions of the operators with state share.
#pragma once

#include "ops/checks.h"

namespace trefoil::ops {

enum RecurrentInput : std::uint8_t {
  kInput,
  kWeights,
  kRecurrentWeights,
  kBias,
  kState,
  kCell,
  kPeepholes,
  kNorms,
  kProjection,
  kProjectionBias,
  kFeatureWeights = kWeights,  // SVDF's
  kTimeWeights = kRecurrentWeights
};

/// Checks the number of outputs, and that the first input is a float or QASYMM8_SIGNED and not empty.
inline Status check_recurrent(Inputs inputs, std::size_t outputs, std::size_t expected_outputs) {
  if (outputs != expected_outputs) {
    return invalid("wrong number of outputs", "got ", outputs, "; expected ", expected_outputs,
                   ": the result, then each next state");
  }
  TREFOIL_TRY(check_input("input", inputs[0]));
  const DataType type = inputs[0]->data_type();
  if (!is_float(type) && type != DataType::QASYMM8_SIGNED) {
    return unsupported("unsupported data type", "input is ", type, "; accepted: F32, F16, QASYMM8_SIGNED");
  }
  if (inputs[0]->element_count() == 0) return invalid("the input is empty", "its shape is ", inputs[0]->shape());
  return {};
}

/// Present, and just so.
inline Status check_tensor(const char* name, const TensorInfo* info, const Shape& shape, DataType type) {
  TREFOIL_TRY(check_input(name, info));
  if (info->shape() != shape) return invalid("wrong shape", name, " is ", info->shape(), "; expected ", shape);
  return check_type(name, *info, type);
}

/// Present, and a matrix that is not empty.
inline Status check_matrix(const char* name, const TensorInfo* info) {
  TREFOIL_TRY(check_input(name, info));
  TREFOIL_TRY(check_rank(name, *info, 2));
  if (info->element_count() == 0) return invalid("a tensor is empty", name, " is ", info->shape());
  return {};
}

inline Status check_symmetric(const char* name, const TensorInfo& info) {
  if (info.data_type() != DataType::QASYMM8_SIGNED || info.quantization().zero_point() == 0) return {};
  return invalid("the zero point must be 0", name, " is ", info);
}

/// It may be null.
inline Status check_bias(const TensorInfo* bias, const Shape& shape, DataType input) {
  return bias != nullptr ? check_tensor("bias", bias, shape, is_float(input) ? input : DataType::S32) : Status();
}

}  // namespace trefoil::ops
