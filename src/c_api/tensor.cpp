#include "c_api/handles.h"

using trefoil::DataType;
using trefoil::c_api::null_argument;
using trefoil::c_api::to_error;

const char* trefoil_tensor_name(const trefoil_tensor* tensor) { return tensor != nullptr ? tensor->name : ""; }

int32_t trefoil_tensor_type(const trefoil_tensor* tensor) {
  switch (tensor != nullptr ? tensor->tensor->info().data_type() : DataType::Unknown) {
    case DataType::Unknown:
      break;
    case DataType::F32:
      return TREFOIL_TYPE_F32;
    case DataType::F16:
      return TREFOIL_TYPE_F16;
    case DataType::BF16:
      return TREFOIL_TYPE_BF16;
    case DataType::U8:
    case DataType::QASYMM8:
      return TREFOIL_TYPE_U8;
    case DataType::S8:
    case DataType::QASYMM8_SIGNED:
    case DataType::QSYMM8_PER_CHANNEL:
      return TREFOIL_TYPE_S8;
    case DataType::S16:
    case DataType::QSYMM16:
      return TREFOIL_TYPE_S16;
    case DataType::S32:
      return TREFOIL_TYPE_S32;
    case DataType::S64:
      return TREFOIL_TYPE_S64;
    case DataType::Bool:
      return TREFOIL_TYPE_BOOL;
  }
  return 0;
}

size_t trefoil_tensor_rank(const trefoil_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor->info().shape().rank() : 0;
}

const int32_t* trefoil_tensor_shape(const trefoil_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor->info().shape().begin() : nullptr;
}

float trefoil_tensor_scale(const trefoil_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor->info().quantization().scale() : 0;
}

int32_t trefoil_tensor_zero_point(const trefoil_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor->info().quantization().zero_point() : 0;
}

size_t trefoil_tensor_byte_size(const trefoil_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor->info().byte_size() : 0;
}

trefoil_error* trefoil_tensor_write(trefoil_tensor* tensor, const void* source, size_t bytes) {
  return to_error(tensor != nullptr ? tensor->tensor->write(source, bytes) : null_argument("the tensor"));
}

trefoil_error* trefoil_tensor_read(const trefoil_tensor* tensor, void* destination, size_t bytes) {
  return to_error(tensor != nullptr ? tensor->tensor->read(destination, bytes) : null_argument("the tensor"));
}
